#include "anonymize/harmless.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace biopsy {
namespace {

using namespace std::numbers;

// clang-format off
constexpr std::array kFamous = {
    sqrt2, sqrt2 * inv_sqrtpi, 0.044715, 0.044715 * sqrt2 * inv_sqrtpi, 1.702, 2 * inv_sqrtpi,  // GELU's spellings.
    1.6732632, 1.050701, 0.75,                                                                  // SELU, LRN and bicubic.
    127.5, 448.0, 57344.0, 65504.0,                                                             // Ends of narrow types.
    ln2, ln10, e, pi, pi / 2, 2 * pi, 180.0, 360.0, 180 / pi};
constexpr std::array kSampleRates = {8000, 16000, 22050, 24000, 32000, 44100, 48000};
// clang-format on

/// Whether `holds` for each number and its position.
template <typename Predicate>
bool all_numbers(const Tensor& tensor, const Predicate& holds) {
  constexpr uint64_t kLargestBlock = 1 << 15;
  uint64_t block = 16;  // It starts small, since weights give themselves away at once.
  for (uint64_t at = 0; at < tensor.number_count();) {
    for (const double number : tensor.numbers(at, block)) {
      if (!holds(number, at++)) return false;
    }
    block = std::min(2 * block, kLargestBlock);
  }
  return true;
}

uint64_t size_from_end(const Tensor& tensor, size_t place) {
  return place < tensor.shape.size() ? std::max<int64_t>(tensor.shape.rbegin()[place], 1) : 1;
}

bool is_uniform(const Tensor& tensor) {
  const double first = tensor.numbers(0, 1)[0];
  return is_well_known(first, part_type(tensor.dtype)) &&
         all_numbers(tensor, [&](double number, uint64_t /*at*/) { return number == first; });
}

/// Each diagonal holds one number, and from corner to corner that changes at most twice.
bool is_banded(const Tensor& tensor) {
  constexpr double kShutsSoftmax = -1e4;
  const uint64_t columns = size_from_end(tensor, 0);
  const uint64_t rows = size_from_end(tensor, 1);
  // The diagonals start in the first column, from the bottom up, and in the first row.
  std::vector<double> first_column;
  std::vector<double> first_row;
  constexpr uint64_t kLongestPattern = 4;  // Such as OneHot's two values, or a box's corners.
  if (std::min(rows, columns) == 1 && tensor.count() > kLongestPattern) return false;
  const bool follows_diagonals = all_numbers(tensor, [&](double number, uint64_t at) {
    const bool shuts = number <= kShutsSoftmax && is_well_known(number, tensor.dtype);
    if (number != 0 && number != 1 && !shuts) return false;
    const uint64_t column = at % columns;
    const uint64_t row = at / columns % rows;
    if (at < columns) first_row.push_back(number);
    if (at < rows * columns && column == 0) first_column.push_back(number);
    return number == (column >= row ? first_row[column - row] : first_column[row - column]);
  });
  if (!follows_diagonals) return false;
  std::vector<double> runs(first_column.rbegin(), first_column.rend());
  runs.append_range(first_row);
  runs.erase(std::ranges::unique(runs).begin(), runs.end());
  return runs.size() <= 2 || (runs.size() == 3 && runs[0] == runs[2]);
}

/// Whether the type would hold the candidate as this size.
bool equals(double candidate, double size, DType dtype) {
  if (!is_float(dtype)) return candidate == size;
  if (bit_width(dtype) <= 16) return decode(dtype, encode(dtype, candidate)) == size;
  return std::abs(candidate - size) <= 2e-7 * size;
}

bool has_one_digit(double size, DType dtype) {
  const double decade = std::pow(10, std::floor(std::log10(size)));
  return equals(std::round(size / decade) * decade, size, dtype);
}

/// Whether `holds` for an integer of which the size is one of these powers.
template <typename Predicate>
bool is_power_of(std::initializer_list<double> powers, double size, DType dtype, const Predicate& holds) {
  constexpr double kLargest = 0x1p53;
  return std::ranges::any_of(powers, [&](double power) {
    const double integer = std::round(std::pow(size, 1 / power));
    return integer >= 1 && integer < kLargest && holds(static_cast<int64_t>(integer)) &&
           equals(std::pow(integer, power), size, dtype);
  });
}

struct Progression {
  double start = 0;
  double step = 0;
  double end = 0;
};

/// The rule of a tensor that goes up or down in equal steps, throughout or afresh in each row.
std::optional<Progression> progression_of(const Tensor& tensor) {
  const std::vector<double> first = tensor.numbers(0, 2);
  if (first.empty() || tensor.sparsity) return std::nullopt;
  const double step = first.back() - first.front();
  for (const uint64_t period : {tensor.number_count(), size_from_end(tensor, 0)}) {
    const auto at_place = [&](uint64_t at) { return first.front() + step * static_cast<double>(at % period); };
    if (all_numbers(tensor, [&](double number, uint64_t at) { return number == at_place(at); }))
      return Progression{first.front(), step, at_place(period - 1)};
  }
  return std::nullopt;
}

bool is_at_an_edge(double index) { return index >= -1 && index <= 2; }

}  // namespace

bool is_trivial(double number, DType dtype) {
  constexpr std::array kIgnoredLabels = {-100, 255};
  constexpr double kLargestEpsilon = 1.01e-4;
  const double size = std::abs(number);
  if (!std::isfinite(number) || size == 0 || size == 1 || size == 2 || size >= std::min(range_of(dtype).high, 1e30))
    return true;
  if (std::ranges::contains(kSampleRates, number)) return true;
  if (!is_float(dtype)) return std::ranges::contains(kIgnoredLabels, number) || (size >= INT32_MAX && size <= 0x1p31);
  return size == 0.5 || (size <= kLargestEpsilon && has_one_digit(size, dtype));
}

bool is_well_known(double number, DType dtype) {
  if (is_trivial(number, dtype)) return true;
  const double size = std::abs(number);
  const double power_of_two = std::exp2(std::round(std::log2(size)));
  if (equals(power_of_two, size, dtype) || (size > 1 && power_of_two - 1 == size)) return true;
  if (!is_float(dtype)) return false;
  // A narrow type has so few values that a long list would cover a good share of them.
  const int64_t largest = bit_width(dtype) <= 16 ? 64 : 1024;
  if (is_power_of({-1, 0.5, -0.5}, size, dtype, [&](int64_t integer) { return integer <= largest; })) return true;
  // People round these by hand.
  const auto is_near = [&](double famous) {
    return equals(famous, size, dtype) || std::abs(famous - size) <= 2e-5 * size;
  };
  return has_one_digit(size, dtype) ||
         std::ranges::any_of(kFamous, [&](double famous) { return is_near(famous) || is_near(1 / famous); });
}

ShownSizes sizes_of(const Graph& graph) {
  ShownSizes sizes;
  for (const Value& value : graph.values) {
    if (value.data) sizes.insert_range(value.data->shape);
  }
  for (const ValueId id : graph.main().inputs) {
    for (const Dim& dim : graph.values[id].type.dims.value_or(std::vector<Dim>{})) sizes.insert(dim.size);
  }
  return sizes;
}

bool follows_from(const ShownSizes& sizes, double number, DType dtype) {
  constexpr int64_t kSmall = 16;
  const auto is_size = [&](int64_t integer) { return integer > kSmall && sizes.contains(integer); };
  if (is_power_of({1}, std::abs(number), dtype, is_size)) return true;
  return is_float(dtype) && is_power_of({-1, 0.5, -0.5}, std::abs(number), dtype, is_size);
}

bool is_regular_mask(const Tensor& tensor) {
  return tensor.number_count() > 0 && !tensor.sparsity && (is_uniform(tensor) || is_banded(tensor));
}

bool counts(const Tensor& tensor) {
  const std::optional<Progression> rule = progression_of(tensor);
  return rule && is_at_an_edge(rule->start) && (rule->step == 0 || rule->step == 1);
}

bool steps_evenly(const Tensor& tensor) {
  constexpr uint64_t kFewest = 4;
  const std::optional<Progression> rule = tensor.count() >= kFewest ? progression_of(tensor) : std::nullopt;
  if (!rule || (is_float(tensor.dtype) && !is_well_known(rule->step, tensor.dtype))) return false;
  const auto starts_there = [&](double end) { return is_at_an_edge(end) && is_well_known(end, tensor.dtype); };
  return starts_there(rule->start) || starts_there(rule->end);
}

}  // namespace biopsy
