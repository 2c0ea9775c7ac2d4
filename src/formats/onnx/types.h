#pragma once

#include <onnx/onnx_pb.h>

#include "graph/type.h"

namespace biopsy::onnx_io {

DType decode_dtype(int32_t data_type);
int32_t encode_dtype(DType dtype);

Type decode_type(const onnx::TypeProto& proto);
void encode_type(const Type& type, onnx::TypeProto& proto);

}  // namespace biopsy::onnx_io
