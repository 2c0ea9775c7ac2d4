#include "graph/type.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace biopsy {

uint64_t element_count(const Shape& shape) {
  limits::check_rank(shape.size());
  uint64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0) fail("a tensor has the impossible shape {}", to_string(shape));
    if (size > 0 && (__builtin_mul_overflow(count, size, &count) || count > limits::kElements)) {
      fail("a tensor has shape {}, past the limit of {} elements", to_string(shape), limits::kElements);
    }
  }
  return std::ranges::contains(shape, 0) ? 0 : count;
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ",")); }

Type Type::tensor(DType dtype, const Shape& shape) {
  std::vector<Dim> dims;
  dims.reserve(shape.size());
  for (const int64_t size : shape) dims.push_back({.size = size});
  return {.kind = Kind::kTensor, .dtype = dtype, .dims = std::move(dims)};
}

bool Type::is_data() const {
  switch (kind) {
    case Kind::kTensor: return dtype != DType::kUnknown;
    case Kind::kSequence:
    case Kind::kOptional:
    case Kind::kMap: return !elements.empty() && elements[0].is_data();
    default: return false;
  }
}

bool Type::admits(const Shape& shape) const {
  const auto fits = [](const Dim& dim, int64_t size) { return !dim.known() || dim.size == size; };
  return !dims || std::ranges::equal(*dims, shape, fits);
}

std::optional<Shape> Type::static_shape() const {
  if (!dims || !std::ranges::all_of(*dims, &Dim::known)) return std::nullopt;
  return nominal_shape();
}

Shape Type::nominal_shape() const {
  Shape shape;
  if (!dims) return shape;
  for (const Dim& dim : *dims) shape.push_back(dim.size_or_nominal());
  return shape;
}

std::optional<Type> parse_tensor_type(std::string_view text) {
  const size_t open = text.find('[');
  const std::optional<DType> dtype = dtype_named(trim(text.substr(0, open)));
  if (dtype.value_or(DType::kUnknown) == DType::kUnknown) return std::nullopt;
  Type type = {.kind = Type::Kind::kTensor, .dtype = *dtype};
  if (open == std::string_view::npos || text.substr(open) == "[...]") return type;
  if (!text.ends_with(']')) return std::nullopt;
  type.dims.emplace();
  for (const std::string& word : split(text.substr(open + 1, text.size() - open - 2), ",")) {
    const std::optional<int64_t> size = parse_number<int64_t>(word);
    const bool is_named = !size && trim(word) != "?";
    type.dims->push_back(
        {.size = std::max<int64_t>(size.value_or(-1), -1), .symbol = std::string(is_named ? trim(word) : "")});
  }
  limits::check_rank(type.dims->size());
  return type;
}

std::string to_string(const Type& type) {
  std::vector<std::string> parts;
  parts.reserve(type.elements.size());
  for (const Type& element : type.elements) parts.push_back(to_string(element));
  switch (type.kind) {
    case Type::Kind::kUnknown: return "unknown";
    case Type::Kind::kHandle: return "handle";
    case Type::Kind::kToken: return "token";
    case Type::Kind::kSequence: return fmt::format("sequence<{}>", fmt::join(parts, ","));
    case Type::Kind::kOptional: return fmt::format("optional<{}>", fmt::join(parts, ","));
    case Type::Kind::kTuple: return fmt::format("tuple<{}>", fmt::join(parts, ","));
    case Type::Kind::kMap: return fmt::format("map<{},{}>", name_of(type.dtype), fmt::join(parts, ","));
    case Type::Kind::kTensor:
    case Type::Kind::kSparseTensor: break;
  }
  for (const Dim& dim : type.dims.value_or(std::vector{Dim{.symbol = "..."}})) {
    const std::string unknown = dim.symbol.empty() ? "?" : dim.symbol;
    parts.push_back(dim.known() ? std::to_string(dim.size) : unknown);
  }
  return fmt::format("{}{}[{}]", type.kind == Type::Kind::kSparseTensor ? "sparse " : "", name_of(type.dtype),
                     fmt::join(parts, ","));
}

}  // namespace biopsy
