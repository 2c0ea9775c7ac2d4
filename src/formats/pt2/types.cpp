#include "formats/pt2/types.h"

#include <algorithm>
#include <array>

#include "base/limits.h"

namespace biopsy::pt2 {
namespace {

struct Enumerator {
  std::string_view tag;
  int64_t number;
  std::string_view name;
};

constexpr std::string_view kDtypeTag = "as_scalar_type";
constexpr int64_t kComplexHalf = 9;

// clang-format off
constexpr auto kEnumerators = std::to_array<Enumerator>({
    {kDtypeTag, 1, "uint8"}, {kDtypeTag, 2, "int8"}, {kDtypeTag, 3, "int16"}, {kDtypeTag, 4, "int32"},
    {kDtypeTag, 5, "int64"}, {kDtypeTag, 6, "float16"}, {kDtypeTag, 7, "float32"}, {kDtypeTag, 8, "float64"},
    {kDtypeTag, kComplexHalf, "complex32"}, {kDtypeTag, 10, "complex64"}, {kDtypeTag, 11, "complex128"},
    {kDtypeTag, 12, "bool"}, {kDtypeTag, 13, "bfloat16"}, {kDtypeTag, 28, "uint16"}, {kDtypeTag, 29, "float8_e4m3fn"},
    {kDtypeTag, 30, "float8_e5m2"}, {kDtypeTag, 31, "float8_e4m3fnuz"}, {kDtypeTag, 32, "float8_e5m2fnuz"},
    {kDtypeTag, 33, "float8_e8m0fnu"}, {kDtypeTag, 34, "uint32"}, {kDtypeTag, 35, "uint64"},
    {"as_layout", 1, "sparse_coo"}, {"as_layout", 2, "sparse_csr"}, {"as_layout", 3, "sparse_csc"},
    {"as_layout", 4, "sparse_bsr"}, {"as_layout", 5, "sparse_bsc"}, {"as_layout", 6, "_mkldnn"},
    {"as_layout", kStridedLayout, "strided"},
    {"as_memory_format", 1, "contiguous_format"}, {"as_memory_format", 2, "channels_last"},
    {"as_memory_format", 3, "channels_last_3d"}, {"as_memory_format", 4, "preserve_format"},
});
// clang-format on

struct DeclaredSize {
  Expression expression;
  std::optional<int64_t> hint;

  bool is_fixed() const { return expression.kind == Expression::Kind::kInteger; }
};

DeclaredSize read_size(const Document& size) {
  const auto [tag, content] = untag(size);
  if (tag == "as_int")
    return {{.kind = Expression::Kind::kInteger, .number = integer_of(content)}, integer_of(content)};
  return {Expression::parse(text_of(content.at("expr_str"))),
          optional_integer(optional_member(optional_member(content, "hint"), "as_int"))};
}

std::vector<DeclaredSize> read_sizes(const Document& list) {
  limits::check_rank(items_of(list).size());
  std::vector<DeclaredSize> sizes;
  for (const Document& size : items_of(list)) sizes.push_back(read_size(size));
  return sizes;
}

/// What the sizes come to for one choice of the symbols, so that they can be compared. Hints may be missing, or 1.
std::optional<Shape> sample_of(const std::vector<DeclaredSize>& sizes) {
  constexpr double kAnySize = 256;
  Shape sample;
  for (const DeclaredSize& size : sizes) {
    const auto number = size.expression.evaluate([](const Expression& /*symbol*/) { return kAnySize; });
    if (!number || *number < 0) return std::nullopt;
    sample.push_back(static_cast<int64_t>(*number));
  }
  return sample;
}

Dim dim_of(const DeclaredSize& size) {
  if (size.is_fixed() && size.expression.number < 0) fail("it is damaged: a tensor has a negative size");
  if (size.is_fixed()) return {.size = size.expression.number};
  return {.symbol = size.expression.formula(), .nominal = std::max<int64_t>(size.hint.value_or(1), 0)};
}

}  // namespace

Type element_type(int64_t number) {
  const std::optional<DType> dtype = dtype_named(enumerator_name(kDtypeTag, number));
  Type type = Type::tensor(dtype.value_or(DType::kUnknown), {});
  if (type.dtype == DType::kUnknown) type.newer_dtype = static_cast<int32_t>(number);
  return type;
}

int64_t dtype_number(const Type& type) {
  if (type.dtype == DType::kUnknown) return type.newer_dtype;
  const int64_t number = enumerator_number(kDtypeTag, name_of(type.dtype));
  if (number == 0) fail("PyTorch has no tensors of type {}", name_of(type.dtype));
  return number;
}

uint64_t element_size(const Type& type) { return type.newer_dtype == kComplexHalf ? 4 : bit_width(type.dtype) / 8; }

std::string_view enumerator_name(std::string_view tag, int64_t number) {
  for (const Enumerator& one : kEnumerators) {
    if (one.tag == tag && one.number == number) return one.name;
  }
  return "";
}

int64_t enumerator_number(std::string_view tag, std::string_view name) {
  for (const Enumerator& one : kEnumerators) {
    if (one.tag == tag && one.name == name) return one.number;
  }
  return 0;
}

Device read_device(const Document& device) {
  return {text_of(device.at("type")), optional_integer(optional_member(device, "index"))};
}

Document device_document(const Device& device) {
  return {{"type", device.type}, {"index", device.index ? Document(*device.index) : Document()}};
}

std::string device_name(const Device& device) {
  return device.index ? fmt::format("{}:{}", device.type, *device.index) : device.type;
}

Device device_named(const std::string& name) {
  const size_t colon = name.rfind(':');
  const auto index = colon == std::string::npos ? std::nullopt : parse_number<int64_t>(name.substr(colon + 1));
  return {index ? name.substr(0, colon) : name, index};
}

bool is_public_device(const Device& device) {
  return is_one_of(device.type, "cpu cuda meta mps xpu hip hpu xla mtia npu vulkan privateuseone");
}

Declaration declare_tensor(const Document& meta) {
  Declaration declaration = {.type = element_type(integer_of(meta.at("dtype"))),
                             .device = read_device(meta.at("device")),
                             .layout = integer_of(meta.at("layout")),
                             .requires_grad = meta.at("requires_grad").get<bool>()};
  const std::vector<DeclaredSize> sizes = read_sizes(meta.at("sizes"));
  for (const DeclaredSize& size : sizes) {
    declaration.type.dims->push_back(dim_of(size));
    declaration.sizes.push_back(size.expression);
  }
  element_count(declaration.type.nominal_shape());  // Refuses what is past the limits.
  const std::optional<Shape> shape = sample_of(sizes);
  const std::optional<Shape> strides = sample_of(read_sizes(meta.at("strides")));
  if (shape && strides && shape->size() == strides->size() && !is_row_major(*shape, *strides)) {
    declaration.arrangement = arrangement_of(*shape, *strides);
  }
  return declaration;
}

Declaration declare_number(Form form, const Document& symbolic) {
  // PyTorch takes no symbolic float or truth value as an input, so these stay with the nodes that compute them.
  if (form != Form::kInt) return {.form = form, .type = {.kind = Type::Kind::kHandle}};
  const DeclaredSize size = read_size(symbolic);
  return {.form = form, .type = Type::tensor(DType::kInt64, {}), .sizes = {size.expression}, .hint = size.hint};
}

}  // namespace biopsy::pt2
