#pragma once

#include "biopsy/common.h"
#include "graph/tensor.h"

namespace biopsy {

/// Reads all of a tensor's data. Of a sequence or map, only the type is given.
TensorSummary summarise(const std::string& name, const Datum& datum);

}  // namespace biopsy
