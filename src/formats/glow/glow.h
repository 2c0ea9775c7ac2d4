#pragma once

#include "graph/format.h"

namespace biopsy {

const Format& glow_format();

}  // namespace biopsy
