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
    1.6732632, 1.050701, 6.0,                                                                   // SELU, hard sigmoid.
    ln2, ln10, e, pi, pi / 2, 2 * pi};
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

}  // namespace

bool is_well_known(double number, DType dtype) {
  const double size = std::abs(number);
  if (!std::isfinite(number) || size == 0 || size >= std::min(range_of(dtype).high, 1e30)) return true;
  // A narrow type has so few values that a long list would cover a good share of them.
  const bool narrow = is_float(dtype) && bit_width(dtype) <= 16;
  const double largest_integer = narrow ? 64 : 1024;
  const auto equals = [&](double candidate) {
    if (!is_float(dtype)) return candidate == size;
    return narrow ? decode(dtype, encode(dtype, candidate)) == size : std::abs(candidate - size) <= 2e-7 * size;
  };
  for (const double power : {1.0, -1.0, 2.0, -2.0}) {
    const double integer = std::round(std::pow(size, power));
    if (integer >= 1 && integer <= largest_integer && equals(std::pow(integer, 1 / power))) return true;
  }
  const double decade = std::pow(10, std::floor(std::log10(size)));
  if (equals(std::round(size / decade) * decade) || equals(std::exp2(std::round(std::log2(size))))) return true;
  // People round these by hand.
  const auto is_near = [&](double famous) { return equals(famous) || std::abs(famous - size) <= 2e-5 * size; };
  return std::ranges::any_of(kFamous, [&](double famous) { return is_near(famous) || is_near(1 / famous); });
}

bool is_hand_written(double number) {
  const auto single = static_cast<float>(number);
  if (is_well_known(single, DType::kFloat32)) return true;
  const double unit = std::pow(10, std::floor(std::log10(std::abs(single))) - 1);
  return static_cast<float>(std::round(single / unit) * unit) == single;
}

bool is_regular_mask(const Tensor& tensor) {
  return tensor.number_count() > 0 && !tensor.sparsity && (is_uniform(tensor) || is_banded(tensor));
}

std::optional<Progression> progression_of(const Tensor& tensor) {
  const std::vector<double> first = tensor.numbers(0, 2);
  if (first.empty() || tensor.sparsity) return std::nullopt;
  const Progression rule = {.start = first.front(), .step = first.back() - first.front()};
  for (const uint64_t period : {tensor.number_count(), size_from_end(tensor, 0)}) {
    const auto follows = [&](double number, uint64_t at) {
      return number == rule.start + rule.step * static_cast<double>(at % period);
    };
    if (all_numbers(tensor, follows)) return rule;
  }
  return std::nullopt;
}

}  // namespace biopsy
