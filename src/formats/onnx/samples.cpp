#include "formats/onnx/samples.h"

#include <onnx/onnx_pb.h>
// After onnx_pb.h, which defines the macro that it needs.
#include <onnx/onnx-data.pb.h>

#include "base/error.h"
#include "formats/onnx/tensors.h"
#include "formats/onnx/types.h"

namespace biopsy::onnx_io {
namespace {

class SampleReader {
 public:
  template <typename Proto>
  std::pair<std::string, Datum> read(const Bytes& file) {
    Proto proto;
    payloads_.parse(file, proto, payload_fields());
    return {proto.name(), decode(proto)};
  }

 private:
  Datum decode(const onnx::TensorProto& proto) {
    if (proto.data_location() == onnx::TensorProto::EXTERNAL) fail("it keeps its data in another file. Save it inline");
    Tensor tensor = TensorReader(payloads_, {}).read(proto);
    if (tensor.dtype == DType::kUnknown) fail("it does not hold a tensor");
    if (tensor.strings ? tensor.strings->size() != tensor.count()
                       : tensor.bytes.size() != storage_size(tensor.dtype, tensor.count())) {
      fail("its data does not fit its shape {}", to_string(tensor.shape));
    }
    tensor.origin.reset();  // The message does not outlive this call.
    return {.tensor = std::move(tensor)};
  }

  Datum decode(const onnx::SequenceProto& proto) {
    Datum sequence = {.kind = Datum::Kind::kSequence};
    for (const auto& item : proto.tensor_values()) sequence.items.push_back(decode(item));
    for (const auto& item : proto.sequence_values()) sequence.items.push_back(decode(item));
    for (const auto& item : proto.map_values()) sequence.items.push_back(decode(item));
    return sequence;
  }

  Datum decode(const onnx::OptionalProto& proto) {
    if (proto.has_tensor_value()) return decode(proto.tensor_value());
    if (proto.has_sequence_value()) return decode(proto.sequence_value());
    return {.kind = Datum::Kind::kNone};
  }

  Datum decode(const onnx::MapProto& proto) {
    const Datum items = decode(proto.values());
    const Shape shape = {std::ssize(items.items)};
    const Tensor keys =
        proto.string_keys().empty()
            ? Tensor::of_integers(DType::kInt64, shape, std::vector(proto.keys().begin(), proto.keys().end()))
            : Tensor::of_strings(shape, {proto.string_keys().begin(), proto.string_keys().end()});
    std::vector<Bytes> parts;
    for (const Datum& item : items.items) {
      if (item.tensor.strings || item.tensor.count() != 1) fail("only maps of single numbers can be read");
      parts.push_back(item.tensor.bytes);
    }
    const DType dtype = items.items.empty() ? DType::kFloat32 : items.items[0].tensor.dtype;
    return {.kind = Datum::Kind::kMap, .items = {{.tensor = keys}, {.tensor = {dtype, shape, Bytes::concat(parts)}}}};
  }

  protobuf::Payloads payloads_;
};

}  // namespace

std::pair<std::string, Datum> read_sample(const Bytes& file, const Type& type) {
  switch (type.kind) {
    case Type::Kind::kSequence: return SampleReader().read<onnx::SequenceProto>(file);
    case Type::Kind::kOptional: return SampleReader().read<onnx::OptionalProto>(file);
    case Type::Kind::kMap: return SampleReader().read<onnx::MapProto>(file);
    default: return SampleReader().read<onnx::TensorProto>(file);
  }
}

Bytes write_sample(const std::string& name, const Tensor& data) {
  onnx::TensorProto proto;
  TensorWriter writer(TensorWriter::Storage::kInline, false);
  writer.write(data, proto);
  if (!name.empty()) proto.set_name(name);
  return writer.serialize(proto);
}

Bytes rename_sample(const Bytes& file, const std::function<std::string(const std::string&)>& rename) {
  const auto [name, datum] = read_sample(file, {});
  return write_sample(name.empty() ? name : rename(name), datum.tensor);
}

}  // namespace biopsy::onnx_io
