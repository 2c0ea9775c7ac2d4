#include "graph/tensor.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <map>
#include <mutex>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/vectorised.h"

namespace biopsy {
namespace {

uint64_t parts_per_element(DType dtype) { return part_type(dtype) == dtype ? 1 : 2; }

/// Calls `visit` with the position in `whole` of each row of the corner.
template <typename Visit>
void for_each_row(const Shape& whole, const Shape& corner, const Visit& visit) {
  if (element_count(corner) == 0) return;
  const uint64_t rows = element_count(corner) / corner.back();
  for (uint64_t row = 0; row < rows; ++row) {
    uint64_t position = 0;
    uint64_t stride = whole.back();
    uint64_t rest = row;
    for (size_t axis = corner.size() - 1; axis-- > 0;) {
      position += rest % corner[axis] * stride;
      rest /= corner[axis];
      stride *= whole[axis];
    }
    visit(position);
  }
}

template <typename T>
std::unique_ptr<T[]> elements(const Bytes& bytes, uint64_t first, size_t count) {  // NOLINT(*-avoid-c-arrays)
  auto result = std::make_unique_for_overwrite<T[]>(count);                        // NOLINT(*-avoid-c-arrays)
  bytes.read(first * sizeof(T), {reinterpret_cast<char*>(result.get()), count * sizeof(T)});
  return result;
}

BIOPSY_VECTORISED void widen(const float* floats, std::span<double> numbers) {
#pragma omp simd
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = floats[i];
}

/// Through a table of all numbers of the type, which is made on first use.
template <typename Pattern>
void look_up(DType dtype, const Bytes& bytes, uint64_t first, std::span<double> numbers) {
  static std::mutex mutex;
  static std::map<DType, std::vector<double>> tables;
  std::unique_lock lock(mutex);
  std::vector<double>& table = tables[dtype];
  while (table.size() <= std::numeric_limits<Pattern>::max()) table.push_back(decode(dtype, table.size()));
  lock.unlock();
  const auto patterns = elements<Pattern>(bytes, first, numbers.size());
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = table[patterns[i]];
}

}  // namespace

Tensor Tensor::of_bits(DType dtype, Shape shape, std::span<const uint64_t> bits) {
  const int width = bit_width(part_type(dtype));
  std::string data(storage_size(part_type(dtype), bits.size()), '\0');
  for (size_t i = 0; i < bits.size(); ++i) {
    if (width >= 8) {
      std::memcpy(&data[i * width / 8], &bits[i], width / 8);
    } else if (width > 0) {
      // An element of six bits may reach into the next byte.
      uint64_t rest = (bits[i] & ((1U << width) - 1)) << (i * width % 8);
      for (size_t at = i * width / 8; rest != 0; ++at, rest >>= 8) data[at] = static_cast<char>(data[at] | rest);
    }
  }
  return {.dtype = dtype, .shape = std::move(shape), .bytes = Bytes(std::move(data))};
}

Tensor Tensor::of_numbers(DType dtype, Shape shape, std::span<const double> numbers) {
  std::vector<uint64_t> bits(numbers.size());
  std::ranges::transform(numbers, bits.begin(), [&](double number) { return encode(part_type(dtype), number); });
  return of_bits(dtype, std::move(shape), bits);
}

Tensor Tensor::of_integers(DType dtype, Shape shape, std::span<const int64_t> integers) {
  if (!is_integer(dtype))
    return of_numbers(dtype, std::move(shape), std::vector<double>(integers.begin(), integers.end()));
  return of_bits(dtype, std::move(shape), std::vector<uint64_t>(integers.begin(), integers.end()));
}

Tensor Tensor::of_strings(Shape shape, std::vector<std::string> strings) {
  return {.dtype = DType::kString,
          .shape = std::move(shape),
          .strings = std::make_shared<const std::vector<std::string>>(std::move(strings))};
}

Tensor Tensor::filled(DType dtype, Shape shape, double number) {
  const uint64_t count = element_count(shape);
  if (dtype == DType::kString) return of_strings(std::move(shape), std::vector<std::string>(count));
  return of_numbers(dtype, std::move(shape), std::vector(count * parts_per_element(dtype), number));
}

uint64_t Tensor::byte_size() const {
  uint64_t size = bytes.size();
  if (strings) {
    for (const std::string& text : *strings) size += text.size();
  }
  return size;
}

Type Tensor::type() const { return Type::tensor(dtype, sparsity ? sparsity->dense_shape : shape); }

uint64_t Tensor::number_count() const {
  const int width = bit_width(part_type(dtype));
  return width == 0 ? 0 : std::min(count() * parts_per_element(dtype), bytes.size() * 8 / width);
}

std::vector<uint64_t> Tensor::bits(uint64_t first, uint64_t count) const {
  const uint64_t available = number_count();
  if (first >= available) return {};
  std::vector<uint64_t> result(std::min(count, available - first));
  const uint64_t width = bit_width(part_type(dtype));
  const uint64_t skipped = first * width % 8;
  const std::string data = bytes.slice(first * width / 8, (skipped + result.size() * width + 7) / 8).to_string();
  for (size_t i = 0; i < result.size(); ++i) {
    const uint64_t bit = skipped + i * width;
    if (width >= 8) {
      std::memcpy(&result[i], &data[bit / 8], width / 8);
    } else {
      std::memcpy(&result[i], &data[bit / 8], (bit % 8 + width + 7) / 8);
      result[i] = (result[i] >> bit % 8) & ((1U << width) - 1);
    }
  }
  return result;
}

std::vector<double> Tensor::numbers(uint64_t first, uint64_t count) const {
  const DType part = part_type(dtype);
  const uint64_t available = number_count();
  std::vector<double> result(first < available ? std::min(count, available - first) : 0);
  if (result.empty()) return result;
  // Judging reads every value of a model several times, so the usual types skip the general decoder.
  if (part == DType::kFloat32) {
    widen(elements<float>(bytes, first, result.size()).get(), result);
  } else if (bit_width(part) == 8) {
    look_up<uint8_t>(part, bytes, first, result);
  } else if (bit_width(part) == 16) {
    look_up<uint16_t>(part, bytes, first, result);
  } else {
    std::ranges::transform(bits(first, count), result.begin(), [&](uint64_t pattern) { return decode(part, pattern); });
  }
  return result;
}

std::vector<int64_t> Tensor::integers(uint64_t first, uint64_t count) const {
  const bool exact = dtype == DType::kInt64 || dtype == DType::kUint64;
  const std::vector<uint64_t> patterns = bits(first, count);
  std::vector<int64_t> result(patterns.size());
  std::ranges::transform(patterns, result.begin(), [&](uint64_t b) {
    return static_cast<int64_t>(exact ? b : encode(DType::kInt64, decode(part_type(dtype), b)));
  });
  return result;
}

Tensor leading_corner(const Tensor& tensor, const Shape& shape) {
  if (shape == tensor.shape) return tensor;
  const auto row = static_cast<uint64_t>(shape.back());
  if (tensor.strings) {
    std::vector<std::string> strings;
    for_each_row(tensor.shape, shape, [&](uint64_t position) {
      for (uint64_t i = position; i < position + row && i < tensor.strings->size(); ++i) {
        strings.push_back((*tensor.strings)[i]);
      }
    });
    return Tensor::of_strings(shape, std::move(strings));
  }
  const uint64_t parts = parts_per_element(tensor.dtype);
  std::vector<uint64_t> bits;
  for_each_row(tensor.shape, shape, [&](uint64_t position) {
    for (const uint64_t pattern : tensor.bits(position * parts, row * parts)) bits.push_back(pattern);
  });
  return Tensor::of_bits(tensor.dtype, shape, bits);
}

Tensor first_slice(const Tensor& tensor, int64_t axis) {
  if (axis < 0) axis += std::ssize(tensor.shape);
  if (axis < 0 || axis >= std::ssize(tensor.shape) || tensor.shape[axis] == 0) {
    fail("a tensor of shape {} has no slice along axis {}", to_string(tensor.shape), axis);
  }
  Shape shape = tensor.shape;
  shape[axis] = 1;
  Tensor slice = leading_corner(tensor, shape);
  slice.shape.erase(slice.shape.begin() + axis);
  return slice;
}

uint64_t fingerprint(const Tensor& tensor, bool by_content) {
  const auto hash_of = [&](const std::optional<Tensor>& part) { return part ? fingerprint(*part, by_content) : 0; };
  uint64_t hash = combine(static_cast<uint64_t>(tensor.dtype),
                          by_content ? tensor.bytes.content_hash() : tensor.bytes.fingerprint());
  for (const int64_t size : tensor.shape) hash = combine(hash, size);
  if (tensor.strings) {
    for (const std::string& text : *tensor.strings) hash = hash_text(text, hash);
  }
  if (tensor.sparsity) {
    hash = combine(hash, hash_of(tensor.sparsity->coordinates));
    for (const Sparsity::Level& level : tensor.sparsity->levels) {
      hash = combine(combine(hash, hash_of(level.segments)), hash_of(level.indices));
    }
  }
  return hash;
}

std::string preview(const Tensor& tensor, size_t most) {
  std::vector<std::string> items;
  if (tensor.strings) {
    for (size_t i = 0; i < std::min(most, tensor.strings->size()); ++i) items.push_back(quote((*tensor.strings)[i]));
  } else if (is_float(tensor.dtype)) {
    for (const double number : tensor.numbers(0, most)) items.push_back(fmt::format("{:.7g}", number));
  } else {
    for (const int64_t number : tensor.integers(0, most)) items.push_back(std::to_string(number));
  }
  if (tensor.shape.empty() && items.size() == 1) return items[0];
  if (tensor.count() > items.size()) items.emplace_back("...");
  return fmt::format("[{}]", fmt::join(items, ", "));
}

Type Datum::type() const {
  switch (kind) {
    case Kind::kTensor: return tensor.type();
    case Kind::kNone: return {};
    case Kind::kMap:
      return {.kind = Type::Kind::kMap,
              .dtype = items.at(0).tensor.dtype,
              .elements = {Type::tensor(items.at(1).tensor.dtype, {})}};
    case Kind::kSequence: break;
  }
  Type element = items.empty() ? Type{} : items[0].type();
  element.dims.reset();  // The elements of a sequence may differ in shape.
  return {.kind = Type::Kind::kSequence, .elements = {element}};
}

uint64_t fingerprint(const Datum& datum) {
  auto hash = static_cast<uint64_t>(datum.kind);
  for_each_tensor(datum, [&](const Tensor& tensor) { hash = combine(hash, fingerprint(tensor, false)); });
  return hash;
}

}  // namespace biopsy
