#pragma once

#include "graph/format.h"

namespace biopsy {

const Format& onnx_format();

}  // namespace biopsy
