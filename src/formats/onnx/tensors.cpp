#include "formats/onnx/tensors.h"

#include <map>

#include "base/error.h"
#include "base/text.h"
#include "formats/onnx/types.h"
#include "formats/protobuf/reflection.h"

namespace biopsy::onnx_io {
namespace {

using onnx::TensorProto;
using protobuf::Payloads;

template <typename Repeated>
Bytes bytes_of(const Repeated& field) {
  return Bytes::of(std::vector(field.begin(), field.end()));
}

/// The integer fields hold one element per entry, except that types of 2 and 4 bits hold a packed byte.
DType entry_type(DType dtype) { return bit_width(dtype) <= 4 ? DType::kUint8 : dtype; }

template <typename Repeated>
Bytes narrowed(DType dtype, const Repeated& field) {
  return Tensor::of_bits(entry_type(dtype), {}, std::vector<uint64_t>(field.begin(), field.end())).bytes;
}

Bytes read_typed(const TensorProto& proto, DType dtype) {
  if (!proto.float_data().empty()) return bytes_of(proto.float_data());
  if (!proto.double_data().empty()) return bytes_of(proto.double_data());
  if (!proto.int64_data().empty()) return bytes_of(proto.int64_data());
  if (!proto.uint64_data().empty()) return narrowed(dtype, proto.uint64_data());
  return narrowed(dtype, proto.int32_data());
}

bool used_typed_field(const TensorProto& proto, const Tensor& tensor) {
  return !proto.has_raw_data() && !Payloads::was_lifted(proto, TensorProto::kRawDataFieldNumber) &&
         proto.data_location() != TensorProto::EXTERNAL && decode_dtype(proto.data_type()) == tensor.dtype;
}

/// Such as the sizes of a Split. onnxruntime's shape inference reads no data file.
bool may_decide_shapes(const Tensor& tensor) {
  constexpr uint64_t kLongest = 1 << 16;
  const bool is_index = tensor.dtype == DType::kInt64 || tensor.dtype == DType::kInt32;
  return is_index && tensor.shape.size() == 1 && tensor.count() <= kLongest;
}

}  // namespace

const std::vector<const protobuf::FieldDescriptor*>& payload_fields() {
  // Packed floats have the same layout as raw data.
  static const std::vector fields = {TensorProto::descriptor()->FindFieldByName("raw_data"),
                                     TensorProto::descriptor()->FindFieldByName("float_data"),
                                     TensorProto::descriptor()->FindFieldByName("double_data")};
  return fields;
}

Tensor TensorReader::read(const TensorProto& proto) {
  Tensor tensor = {.dtype = decode_dtype(proto.data_type()), .shape = {proto.dims().begin(), proto.dims().end()}};
  const uint64_t size = storage_size(tensor.dtype, tensor.count());
  if (tensor.dtype == DType::kString) {
    tensor = Tensor::of_strings(tensor.shape, {proto.string_data().begin(), proto.string_data().end()});
  } else if (proto.data_location() == TensorProto::EXTERNAL) {
    tensor.bytes = read_external(proto, size);
  } else if (proto.has_raw_data()) {
    tensor.bytes = Bytes(proto.raw_data());
  } else {
    std::optional<Bytes> on_disk;
    for (const auto* field : payload_fields()) {
      if (!on_disk) on_disk = payloads_.get(proto, field->number());
    }
    tensor.bytes = on_disk ? *on_disk : read_typed(proto, tensor.dtype);
  }
  tensor.origin = &proto;
  return tensor;
}

Tensor TensorReader::read(const onnx::SparseTensorProto& proto) {
  Tensor tensor = read(proto.values());
  Sparsity sparsity = {.dense_shape = {proto.dims().begin(), proto.dims().end()}, .coordinates = read(proto.indices())};
  element_count(sparsity.dense_shape);
  tensor.sparsity = std::make_shared<const Sparsity>(std::move(sparsity));
  return tensor;
}

Bytes TensorReader::read_external(const TensorProto& proto, uint64_t expected_size) {
  std::map<std::string, std::string> keys;
  for (const auto& entry : proto.external_data()) keys[entry.key()] = entry.value();
  const auto number = [&](const std::string& key, uint64_t otherwise) {
    const auto parsed = keys.contains(key) ? parse_number<uint64_t>(keys[key]) : otherwise;
    if (!parsed) fail("the tensor {} has the invalid external {} {}", quote(proto.name()), key, quote(keys[key]));
    return *parsed;
  };
  const std::string& location = keys["location"];
  const Bytes& file = files_.open(location);
  const uint64_t offset = number("offset", 0);
  // Without a length the range runs to the end of the file, where other tensors' data may lie.
  uint64_t length = number("length", 0);
  if (length == 0) length = decode_dtype(proto.data_type()) != DType::kUnknown ? expected_size : file.size() - offset;
  return files_.range(location, offset, length, proto.name());
}

void TensorWriter::write(const Tensor& tensor, TensorProto& proto) {
  const auto* origin = origin_as<TensorProto>(tensor.origin);
  if (faithful_ && origin != nullptr) {
    protobuf::copy_residue(
        *origin, proto,
        {TensorProto::kDimsFieldNumber, TensorProto::kRawDataFieldNumber, TensorProto::kFloatDataFieldNumber,
         TensorProto::kInt32DataFieldNumber, TensorProto::kStringDataFieldNumber, TensorProto::kInt64DataFieldNumber,
         TensorProto::kDoubleDataFieldNumber, TensorProto::kUint64DataFieldNumber,
         TensorProto::kExternalDataFieldNumber});
    if (proto.data_location() == TensorProto::EXTERNAL) proto.set_data_location(TensorProto::DEFAULT);
  }
  const bool newer_type = tensor.dtype == DType::kUnknown && origin != nullptr;
  proto.set_data_type(newer_type ? origin->data_type() : encode_dtype(tensor.dtype));
  proto.mutable_dims()->Assign(tensor.shape.begin(), tensor.shape.end());

  const bool large = tensor.byte_size() >= Payloads::kMinimumSize;
  const bool cut_short = tensor.bytes.size() < storage_size(tensor.dtype, tensor.count());
  if (storage_ == Storage::kOmitted && (large || cut_short)) {
    proto.set_data_location(TensorProto::EXTERNAL);
  } else if (tensor.strings) {
    proto.mutable_string_data()->Assign(tensor.strings->begin(), tensor.strings->end());
  } else if (large && storage_ == Storage::kExternal && !may_decide_shapes(tensor)) {
    write_external(tensor.bytes, proto);
  } else if (faithful_ && origin != nullptr && used_typed_field(*origin, tensor)) {
    write_typed(tensor, proto);
  } else if (large) {
    payloads_.set(proto, TensorProto::kRawDataFieldNumber, tensor.bytes);
  } else {
    proto.set_raw_data(tensor.bytes.to_string());
  }
}

void TensorWriter::write(const Tensor& tensor, onnx::SparseTensorProto& proto) {
  const Sparsity& sparsity = *tensor.sparsity;
  const Storage of_others = storage_;
  if (storage_ == Storage::kExternal) storage_ = Storage::kInline;  // onnxruntime refuses a sparse Constant otherwise.
  write(tensor, *proto.mutable_values());
  if (sparsity.coordinates) write(*sparsity.coordinates, *proto.mutable_indices());
  storage_ = of_others;
  proto.mutable_dims()->Assign(sparsity.dense_shape.begin(), sparsity.dense_shape.end());
}

std::string TensorWriter::add_file(const Bytes& content, const std::string& extension) {
  for (const auto& [name, known] : added_files_) {
    if (known == content) return name;
  }
  const std::string name = fmt::format("{}.{}{}", model_name_, added_files_.size(), extension);
  added_files_[name] = content;
  return name;
}

std::map<std::string, Bytes> TensorWriter::files() const {
  std::map<std::string, Bytes> all = added_files_;
  if (storage_ == Storage::kExternal) all[model_name_ + ".data"] = Bytes::concat(data_file_);
  return all;
}

void TensorWriter::write_external(const Bytes& bytes, TensorProto& proto) {
  constexpr uint64_t kPage = 4096;  // Lets a runtime map the data.
  const uint64_t padding = -data_file_size_ % kPage;
  const auto add = [&](const char* key, const std::string& value) {
    auto& entry = *proto.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  };
  proto.set_data_location(TensorProto::EXTERNAL);
  add("location", model_name_ + ".data");
  add("offset", std::to_string(data_file_size_ + padding));
  add("length", std::to_string(bytes.size()));
  data_file_.insert(data_file_.end(), {Bytes::zeros(padding), bytes});
  data_file_size_ += padding + bytes.size();
}

void TensorWriter::write_typed(const Tensor& tensor, TensorProto& proto) {
  if (tensor.bytes.empty()) return;
  const DType part = part_type(tensor.dtype);
  if (part == DType::kFloat32) return payloads_.set(proto, TensorProto::kFloatDataFieldNumber, tensor.bytes);
  if (part == DType::kFloat64) return payloads_.set(proto, TensorProto::kDoubleDataFieldNumber, tensor.bytes);
  const DType entry = entry_type(part);
  const uint64_t count = bit_width(entry) < 8 ? tensor.count() : tensor.bytes.size() * 8 / bit_width(entry);
  const Tensor entries = {entry, {static_cast<int64_t>(count)}, tensor.bytes};
  for (const uint64_t bits : entries.bits()) {
    if (part == DType::kInt64) {
      proto.add_int64_data(static_cast<int64_t>(bits));
    } else if (part == DType::kUint32 || part == DType::kUint64) {
      proto.add_uint64_data(bits);
    } else {
      proto.add_int32_data(is_signed(entry) ? static_cast<int32_t>(decode(entry, bits)) : static_cast<int32_t>(bits));
    }
  }
}

}  // namespace biopsy::onnx_io
