// Between a Tensor table and a Value.
#pragma once

#include "formats/tflite/source.h"

namespace biopsy::tflite {

/// `first` is the id of the subgraph's tensor 0, and `count` the number of its tensors.
Value read_tensor(const Table& table, const Bytes& buffer, ValueId first, int64_t count);

/// All but `buffer`. With `as_read`, type and shape are left exactly as the file had them.
Table write_tensor(const Value& value, bool faithful, bool as_read, const std::function<int64_t(ValueId)>& index_of);

/// The bytes of a constant's buffer.
Bytes buffer_content(const Tensor& tensor);

/// `first + index`, or an error if the subgraph has no such tensor.
ValueId tensor_id(int64_t index, ValueId first, int64_t count);

}  // namespace biopsy::tflite
