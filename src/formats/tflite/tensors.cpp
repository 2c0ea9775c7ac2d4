#include "formats/tflite/tensors.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/limits.h"

namespace biopsy::tflite {
namespace {

using enum DType;

// Indexed by TensorType.
constexpr std::array kDTypes = {kFloat32,  kFloat16, kInt32,     kUint8,        kInt64,     kString,
                                kBool,     kInt16,   kComplex64, kInt8,         kFloat64,   kComplex128,
                                kUint64,   kUnknown, kUnknown,   kUint32,       kUint16,    kInt4,
                                kBfloat16, kInt2,    kUint4,     kFloat8E4M3FN, kFloat8E5M2};
constexpr int64_t kResource = 13;
constexpr int64_t kVariant = 14;
constexpr int64_t kCompressedLevel = 1;  // DimensionType.SPARSE_CSR

Type read_type(const Table& table) {
  const int64_t code = table.integer("type");
  limits::check_rank(std::max(table.vector("shape").shape[0], table.vector("shape_signature").shape[0]));
  const Shape shape = table.vector("shape").integers();
  const Shape signature = table.vector("shape_signature").integers();
  std::vector<Dim> dims;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool is_free = shape[axis] < 0 || (signature.size() == shape.size() && signature[axis] < 0);
    dims.push_back(is_free ? Dim{.nominal = shape[axis] < 0 ? 1 : shape[axis]} : Dim{.size = shape[axis]});
  }
  return {.kind = code == kResource || code == kVariant ? Type::Kind::kHandle : Type::Kind::kTensor,
          .dtype = code >= 0 && code < std::ssize(kDTypes) ? kDTypes[code] : kUnknown,
          .dims = std::move(dims)};
}

/// A count, then that many offsets and one more, then the characters.
std::vector<std::string> read_strings(const Bytes& buffer) {
  ByteReader reader(buffer);
  std::vector<std::string> strings;
  for (uint64_t i = 1, count = reader.number<uint32_t>(0); i <= count; ++i) {
    const uint64_t start = reader.number<uint32_t>(4 * i);
    strings.push_back(reader.text(start, reader.number<uint32_t>(4 * i + 4) - start));
  }
  return strings;
}

void read_sparsity(const Table& table, Tensor& tensor) {
  Sparsity sparsity = {.dense_shape = tensor.shape,
                       .traversal_order = table.vector("traversal_order").integers(),
                       .block_map = table.vector("block_map").integers()};
  for (const Table& dimension : table.tables("dim_metadata")) {
    Sparsity::Level& level = sparsity.levels.emplace_back(dimension.integer("dense_size"));
    if (dimension.integer("format") != kCompressedLevel) continue;
    if (const Table* segments = dimension.table("array_segments")) level.segments = segments->vector("values");
    if (const Table* indices = dimension.table("array_indices")) level.indices = indices->vector("values");
  }
  tensor.shape = {static_cast<int64_t>(tensor.bytes.size() * 8 / std::max(bit_width(tensor.dtype), 1))};
  tensor.sparsity = std::make_shared<const Sparsity>(std::move(sparsity));
}

Table write_sparsity(const Sparsity& sparsity) {
  const auto index_vector = [](const Tensor& tensor) {
    const char* wide_type = tensor.dtype == kUint16 ? "Uint16Vector" : "Int32Vector";
    Table vector(tensor.dtype == kUint8 ? "Uint8Vector" : wide_type);
    vector.set("values", tensor.bytes);
    return vector;
  };
  std::vector<Table> dimensions;
  for (const Sparsity::Level& level : sparsity.levels) {
    Table& dimension = dimensions.emplace_back("DimensionMetadata");
    dimension.set("dense_size", level.dense_size);
    if (level.segments) dimension.set("format", kCompressedLevel);
    if (level.segments) dimension.set_table("array_segments", index_vector(*level.segments));
    if (level.indices) dimension.set_table("array_indices", index_vector(*level.indices));
  }
  Table table("SparsityParameters");
  table.set_integers("traversal_order", sparsity.traversal_order);
  table.set_integers("block_map", sparsity.block_map);
  table.set("dim_metadata", std::move(dimensions));
  return table;
}

std::shared_ptr<const Quantization> read_quantization(const Table& table, ValueId first, int64_t count) {
  Quantization quantization = {.scales = table.vector("scale").numbers(),
                               .zero_points = table.vector("zero_point").integers(),
                               .axis = table.integer("quantized_dimension")};
  const Table* details = table.table("details");
  if (details == nullptr && quantization.scales.empty()) return nullptr;
  if (details != nullptr && details->type_name() == "CustomQuantization") {
    quantization.opaque = details->bytes("custom");
  } else if (details != nullptr) {
    quantization.scale_value = tensor_id(details->integer("scales"), first, count);
    const int64_t zero_points = details->integer("zero_points");
    if (zero_points >= 0) quantization.zero_point_value = tensor_id(zero_points, first, count);
  }
  return std::make_shared<const Quantization>(std::move(quantization));
}

Table write_quantization(const Quantization& quantization, const Table* origin, bool faithful,
                         const std::function<int64_t(ValueId)>& index_of) {
  Table table = faithful && origin != nullptr ? *origin : Table("QuantizationParameters");
  table.is_newer = origin != nullptr && origin->is_newer;
  if (!quantization.scales.empty()) table.set_numbers("scale", quantization.scales);
  if (!quantization.zero_points.empty()) table.set_integers("zero_point", quantization.zero_points);
  table.set("quantized_dimension", quantization.axis);
  const Table* old_details = origin != nullptr ? origin->table("details") : nullptr;
  if (old_details == nullptr) return table;
  Table details = *old_details;  // Apart from what is set here, it holds only block sizes and axes.
  if (quantization.scale_value != kNone) {
    details.set("scales", index_of(quantization.scale_value));
    details.set("zero_points", index_of(quantization.zero_point_value));
  } else {
    details.set("custom", quantization.opaque);
  }
  table.set_table("details", std::move(details));
  return table;
}

void write_type(const Type& type, const Table* origin, Table& table) {
  if (type.dtype != kUnknown) table.set("type", std::ranges::find(kDTypes, type.dtype) - kDTypes.begin());
  table.set_integers("shape", type.nominal_shape());
  const bool had_signature = origin != nullptr && !origin->bytes("shape_signature").empty();
  if (type.dims && (had_signature || !type.static_shape())) {
    Shape signature;
    for (const Dim& dim : *type.dims) signature.push_back(dim.known() ? dim.size : -1);
    table.set_integers("shape_signature", signature);
  }
}

}  // namespace

ValueId tensor_id(int64_t index, ValueId first, int64_t count) {
  if (index < 0 || index >= count) fail("it is damaged: it refers to tensor {} of a subgraph with {}", index, count);
  return first + static_cast<ValueId>(index);
}

Value read_tensor(const Table& table, const Bytes& buffer, ValueId first, int64_t count) {
  Value value = {.name = table.text("name"), .type = read_type(table), .is_state = table.integer("is_variable") != 0};
  value.origin = &table;
  if (const Table* quantization = table.table("quantization")) {
    value.quantization = read_quantization(*quantization, first, count);
  }
  const Table* sparsity = table.table("sparsity");
  if (buffer.empty() && sparsity == nullptr) return value;
  Tensor data = {value.type.dtype, value.type.nominal_shape(), buffer};
  element_count(data.shape);
  if (data.dtype == kString && !buffer.empty()) data = Tensor::of_strings(data.shape, read_strings(buffer));
  if (sparsity != nullptr) read_sparsity(*sparsity, data);
  value.data = std::move(data);
  return value;
}

Table write_tensor(const Value& value, bool faithful, bool as_read, const std::function<int64_t(ValueId)>& index_of) {
  const Table* origin = origin_as<Table>(value.origin);
  Table table = faithful && origin != nullptr ? *origin : Table("Tensor");
  if (origin != nullptr) {
    table.is_newer = origin->is_newer;
    for (const char* name : {"type", "has_rank", "variant_tensors"}) table.copy(*origin, name);
  }
  table.erase("external_buffer");
  if (!value.name.empty()) table.set("name", value.name);
  if (!as_read) write_type(value.type, origin, table);
  table.set("is_variable", int64_t{value.is_state ? 1 : 0});
  if (!value.data || !value.data->sparsity) {
    table.erase("sparsity");
  } else if (!as_read) {
    table.set_table("sparsity", write_sparsity(*value.data->sparsity));
  }
  if (value.quantization) {
    const Table* old = origin != nullptr ? origin->table("quantization") : nullptr;
    table.set_table("quantization", write_quantization(*value.quantization, old, faithful, index_of));
  }
  return table;
}

Bytes buffer_content(const Tensor& tensor) {
  if (!tensor.strings) return tensor.bytes;
  std::vector<uint32_t> header = {static_cast<uint32_t>(tensor.strings->size())};
  const size_t header_size = sizeof(uint32_t) * (tensor.strings->size() + 2);
  std::string characters;
  for (const std::string& text : *tensor.strings) {
    header.push_back(header_size + characters.size());
    characters += text;
  }
  header.push_back(header_size + characters.size());
  return Bytes(Bytes::of(header).to_string() + characters);
}

}  // namespace biopsy::tflite
