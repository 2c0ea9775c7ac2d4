#include "formats/glow/samples.h"

#include "base/error.h"
#include "base/text.h"
#include "formats/glow/name_matcher.h"
#include "formats/onnx/tensors.h"

namespace biopsy::glow {
namespace {

using onnx_io::TensorWriter;

bool parse_sample(const Bytes& file, protobuf::Payloads& payloads, onnx::GraphProto& proto) {
  try {
    payloads.parse(file, proto, onnx_io::payload_fields());
  } catch (const Error&) {
    return false;
  }
  return !proto.initializer().empty() && proto.node().empty();
}

void copy_renamed(const onnx::TensorProto& from, const Tensor& data, const Rename& rename, TensorWriter& writer,
                  onnx::TensorProto& to) {
  writer.write(data, to);
  if (to.raw_data().empty()) to.clear_raw_data();
  to.set_name(rename(from.name()));
  const std::string doc = Declaration::parse(from.doc_string()).anonymous().text(from.doc_string().contains('$'));
  if (!doc.empty()) to.set_doc_string(doc);
}

/// Glow fills up an input that is short in its first dimension with zeros.
Tensor padded(Tensor tensor, const Type& type) {
  const std::optional<Shape> shape = type.static_shape();
  if (!shape || shape->empty() || shape->size() != tensor.shape.size() || tensor.shape[0] >= (*shape)[0]) return tensor;
  tensor.shape[0] = (*shape)[0];
  const uint64_t missing = storage_size(tensor.dtype, tensor.count()) - tensor.bytes.size();
  tensor.bytes = Bytes::concat({tensor.bytes, Bytes::zeros(missing)});
  return tensor;
}

}  // namespace

void parse_weight(const Archive& archive, size_t index, protobuf::Payloads& payloads, onnx::TensorProto& proto) {
  try {
    payloads.parse(archive.weights[index].proto, proto, onnx_io::payload_fields());
  } catch (const Error& error) {
    fail("its record 'weight_{}' is no tensor: {}", index, error.what());
  }
  if (!proto.has_data_type()) fail("it is damaged: its record 'weight_{}' is no tensor", index);
}

Tensor read_inline(const protobuf::Payloads& payloads, const onnx::TensorProto& proto) {
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    fail("its tensor {} keeps its data in another file, which Glow does not read", quote(proto.name()));
  }
  return onnx_io::TensorReader(payloads, {}).read(proto);
}

Bytes rename_sample(const Bytes& file, const Rename& rename) {
  protobuf::Payloads payloads;
  onnx::GraphProto from;
  if (!parse_sample(file, payloads, from)) {
    fail("it is damaged, or is no input or output file of Glow: a GraphProto with nothing but initializers");
  }
  TensorWriter writer(TensorWriter::Storage::kInline, false);
  onnx::GraphProto to;
  for (const auto& tensor : from.initializer()) {
    copy_renamed(tensor, read_inline(payloads, tensor), rename, writer, *to.add_initializer());
  }
  return writer.serialize(to);
}

Archive rename_weights(const Archive& archive, const Rename& rename) {
  Archive result;
  for (size_t i = 0; i < archive.weights.size(); ++i) {
    protobuf::Payloads payloads;
    onnx::TensorProto from;
    parse_weight(archive, i, payloads, from);
    TensorWriter writer(TensorWriter::Storage::kInline, false);
    onnx::TensorProto to;
    copy_renamed(from, read_inline(payloads, from), rename, writer, to);
    result.weights.push_back({writer.serialize(to), archive.weights[i].data});
  }
  return result;
}

NamedTensors read_inputs(const Graph& graph, const Bytes& file) {
  protobuf::Payloads payloads;
  onnx::GraphProto proto;
  if (!parse_sample(file, payloads, proto)) return {};
  const NameMatcher inputs(graph, graph.main().inputs);
  NamedTensors tensors;
  for (const auto& stored : proto.initializer()) {
    Tensor tensor = read_inline(payloads, stored);
    tensor.origin.reset();  // The message does not outlive this call.
    if (tensor.bytes.size() != storage_size(tensor.dtype, tensor.count())) {
      fail("the data of its tensor {} does not fit the shape {}", quote(stored.name()), to_string(tensor.shape));
    }
    const ValueId id = inputs.find(stored.name());
    tensors.emplace_back(id != kNone ? graph.values[id].name : stored.name(),
                         id != kNone ? padded(tensor, graph.values[id].type) : tensor);
  }
  return tensors;
}

Bytes inputs_as_sample(const Graph& graph, const NamedTensors& inputs) {
  const NameMatcher matcher(graph, graph.main().inputs);
  const bool custom = source_of(graph).is_custom();
  TensorWriter writer(TensorWriter::Storage::kInline, false);
  onnx::GraphProto proto;
  for (const auto& [name, tensor] : inputs) {
    onnx::TensorProto& written = *proto.add_initializer();
    writer.write(tensor, written);
    written.set_name(name);
    const ValueId id = matcher.find(name);
    if (id == kNone || (!custom && !graph.values[id].quantization)) continue;
    const Value& input = graph.values[id];
    Declaration declaration = {kind_for(tensor.dtype, input.quantization != nullptr, notes_of(input).kind)};
    if (input.quantization) std::tie(declaration.scale.emplace(), declaration.offset) = scale_and_offset(input);
    written.set_doc_string(declaration.text(custom));
  }
  return writer.serialize(proto);
}

}  // namespace biopsy::glow
