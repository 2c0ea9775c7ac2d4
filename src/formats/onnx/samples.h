// The `input_K.pb` and `output_K.pb` files of a `test_data_set_N` folder.
#pragma once

#include "graph/format.h"

namespace biopsy::onnx_io {

std::pair<std::string, Datum> read_sample(const Bytes& file, const Type& type);

Bytes write_sample(const std::string& name, const Tensor& data);

Bytes rename_sample(const Bytes& file, const std::function<std::string(const std::string&)>& rename);

}  // namespace biopsy::onnx_io
