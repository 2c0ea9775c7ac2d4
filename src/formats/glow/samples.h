// Tensors outside the model: weight records, and the `input_N.onnx` and `output_N.onnx` files.
#pragma once

#include <functional>

#include "formats/glow/source.h"
#include "graph/format.h"

namespace biopsy::glow {

using Rename = std::function<std::string(const std::string&)>;

void parse_weight(const Archive& archive, size_t index, protobuf::Payloads& payloads, onnx::TensorProto& proto);

/// Throws for a tensor whose data is in yet another file.
Tensor read_inline(const protobuf::Payloads& payloads, const onnx::TensorProto& proto);

/// These two keep data and types, pass the names through `rename`, and drop all other text.
Bytes rename_sample(const Bytes& file, const Rename& rename);
Archive rename_weights(const Archive& archive, const Rename& rename);

/// The tensors of an input file, under the graph's names and padded to its shapes. Nothing for any other file.
NamedTensors read_inputs(const Graph& graph, const Bytes& file);

/// An input file that states the graph's types and holds no other text.
Bytes inputs_as_sample(const Graph& graph, const NamedTensors& inputs);

}  // namespace biopsy::glow
