#pragma once

#include "graph/format.h"

namespace biopsy {

const Format& tflite_format();

}  // namespace biopsy
