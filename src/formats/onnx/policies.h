#pragma once

#include "formats/protobuf/reflection.h"

namespace biopsy::onnx_io {

/// What the anonymous writer does with each string and bytes field. A test fails on a field that is missing here.
const protobuf::PolicyTable& text_policies();

}  // namespace biopsy::onnx_io
