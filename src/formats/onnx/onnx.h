#pragma once

#include "formats/format.h"

namespace biopsy {

const Format& onnx_format();

}  // namespace biopsy
