#pragma once

#include "formats/format.h"

namespace biopsy {

const Format& mindir_format();

}  // namespace biopsy
