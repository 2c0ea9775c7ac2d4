#pragma once

#include "graph/format.h"

namespace biopsy {

const Format& mindir_format();

}  // namespace biopsy
