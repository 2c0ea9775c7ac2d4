#pragma once

#include "formats/splicing.h"

namespace biopsy::tflite {

const Splicing& splicing();

}  // namespace biopsy::tflite
