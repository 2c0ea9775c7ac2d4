#pragma once

#include "graph/format.h"

namespace biopsy {

/// The archives of `torch.export.save`.
const Format& pt2_format();

}  // namespace biopsy
