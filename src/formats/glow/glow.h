#pragma once

#include "formats/format.h"

namespace biopsy {

const Format& glow_format();

}  // namespace biopsy
