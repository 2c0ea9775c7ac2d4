#pragma once

#include "formats/format.h"

namespace biopsy {

const Format& tflite_format();

}  // namespace biopsy
