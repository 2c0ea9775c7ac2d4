#include "formats/mindir/tensors.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/mindir/types.h"
#include "formats/protobuf/reflection.h"

namespace biopsy::mindir_io {
namespace {

using protobuf::Payloads;

constexpr std::string_view kSplitSuffix = "_graph.mindir";
constexpr char kLittleEndian = 1;  // The first byte of a data file.

std::string variables_folder(const Path& model) {
  const std::string name = model.filename();
  return (is_split_name(model) ? name.substr(0, name.size() - kSplitSuffix.size()) : model.stem().string()) +
         "_variables";
}

std::string data_location(const Path& model) { return variables_folder(model) + "/data_0"; }

}  // namespace

const std::vector<const protobuf::FieldDescriptor*>& payload_fields() {
  static const std::vector fields = {TensorProto::descriptor()->FindFieldByName("raw_data")};
  return fields;
}

bool has_data(const TensorProto& proto) {
  return proto.has_raw_data() || proto.has_external_data() ||
         Payloads::was_lifted(proto, TensorProto::kRawDataFieldNumber);
}

bool is_split_name(const Path& model) { return model.filename().string().ends_with(kSplitSuffix); }

void TensorReader::merge_parameter_files() {
  GraphProto& main = *source_.model->mutable_graph();
  const Path folder = variables_folder(model_);
  std::error_code no_folder;
  if (!is_split_name(model_) || !main.parameter().empty()) return;
  std::set<std::string> locations;
  for (const auto& entry : std::filesystem::directory_iterator(model_.parent_path() / folder, no_folder)) {
    locations.insert(folder / entry.path().filename());
  }
  for (const std::string& location : locations) {
    const Bytes& file = files_.open(location);
    GraphProto part;
    naming_file(location, [&] { source_.payloads.parse(file, part, payload_fields()); });
    main.mutable_parameter()->MergeFrom(part.parameter());
  }
}

Tensor TensorReader::read(const TensorProto& proto) {
  const bool compressed = proto.compression_type() != TensorProto::NO_COMPRESSION;
  Tensor tensor = {.dtype = compressed ? DType::kUnknown : decode_dtype(proto.data_type()),
                   .shape = {proto.dims().begin(), proto.dims().end()},
                   .origin = &proto};
  // String tensors are bytes in a layout of MindSpore's own.
  if (tensor.dtype == DType::kString) tensor.dtype = DType::kUnknown;
  element_count(tensor.shape);
  if (proto.has_external_data()) {
    tensor.bytes = read_external(proto);
  } else {
    tensor.bytes = source_.payloads.get(proto, TensorProto::kRawDataFieldNumber).value_or(Bytes(proto.raw_data()));
  }
  return tensor;
}

Value TensorReader::read_constant(const TensorProto& proto, Form form) {
  Value value = {.type = decode_type(proto), .data = read(proto), .origin = ValueOrigin{form}};
  if (proto.quant_params().empty()) return value;
  TensorProto scheme;
  *scheme.mutable_quant_params() = proto.quant_params();
  value.quantization = std::make_shared<const Quantization>(Quantization{.opaque = source_.payloads.serialize(scheme)});
  return value;
}

Bytes TensorReader::read_external(const TensorProto& proto) {
  const auto& place = proto.external_data();
  Bytes data = files_.range(place.location(), place.offset(), place.length(), proto.name());
  if (!files_.open(place.location()).head(1).starts_with(kLittleEndian)) {
    fail("its data file {} is damaged, or holds big-endian numbers", quote(place.location()));
  }
  return data;
}

void TensorWriter::write(const Tensor& tensor, TensorProto& proto, bool is_parameter) {
  const auto* origin = origin_as<TensorProto>(tensor.origin);
  if (faithful_ && origin != nullptr) {
    protobuf::copy_residue(*origin, proto,
                           {TensorProto::kDimsFieldNumber, TensorProto::kRawDataFieldNumber,
                            TensorProto::kExternalDataFieldNumber, TensorProto::kQuantParamsFieldNumber});
  }
  const bool opaque = tensor.dtype == DType::kUnknown && origin != nullptr;
  proto.set_data_type(opaque ? origin->data_type() : encode_dtype(tensor.dtype));
  if (opaque) proto.set_compression_type(origin->compression_type());
  proto.mutable_dims()->Assign(tensor.shape.begin(), tensor.shape.end());
  if (origin == nullptr || has_data(*origin)) store(tensor.bytes, proto, is_parameter);
}

void TensorWriter::write_constant(const Value& value, TensorProto& proto) {
  write(*value.data, proto, origin_of(value).form == Form::kParameter);
  TensorProto scheme;
  if (value.quantization && scheme.ParsePartialFromString(value.quantization->opaque.to_string()))
    *proto.mutable_quant_params() = scheme.quant_params();
}

void TensorWriter::store(const Bytes& bytes, TensorProto& proto, bool is_parameter) {
  if (split_ && is_parameter) {
    auto& place = *proto.mutable_external_data();
    place.set_location(data_location(model_));
    place.set_offset(static_cast<int64_t>(data_file_size_));
    place.set_length(static_cast<int64_t>(bytes.size()));
    const uint64_t padding = -bytes.size() % kAlignment;
    data_file_.insert(data_file_.end(), {bytes, Bytes::zeros(padding)});
    data_file_size_ += bytes.size() + padding;
  } else if (bytes.size() >= Payloads::kMinimumSize) {
    payloads_.set(proto, TensorProto::kRawDataFieldNumber, bytes);
  } else {
    proto.set_raw_data(bytes.to_string());
  }
}

void TensorWriter::write_data_file() const {
  if (data_file_.empty()) return;
  const Path path = model_.parent_path() / data_location(model_);
  std::filesystem::create_directories(path.parent_path());
  std::string header(kAlignment, '\0');
  header[0] = kLittleEndian;
  write_file(path, Bytes::concat({Bytes(std::move(header)), Bytes::concat(data_file_)}));
}

}  // namespace biopsy::mindir_io
