#pragma once

#include "formats/splicing.h"

namespace biopsy::onnx_io {

const Splicing& splicing();

}  // namespace biopsy::onnx_io
