#include "anonymize/activations.h"

#include <algorithm>
#include <cmath>

#include "anonymize/weights.h"
#include "graph/plausible.h"
#include "graph/statistics.h"

namespace biopsy {
namespace {

/// Attention masks add -10,000 or less to the padding's scores, which would swamp the spread of the others.
Tensor without_mask_fill(const Tensor& real, const Statistics& figures) {
  constexpr double kFill = -5000;
  constexpr uint64_t kMostNumbers = 1 << 16;
  if (figures.low > kFill || figures.high >= -kFill / 10) return real;
  std::vector<double> numbers = real.numbers(0, kMostNumbers);
  std::erase_if(numbers, [](double number) { return number <= kFill; });
  if (numbers.size() < kFewestForStatistics) return real;
  return Tensor::of_numbers(real.dtype, {std::ssize(numbers)}, numbers);
}

Interval activation_range(const Tensor& real, const Statistics& figures, const Use& use) {
  const Interval plausible = plausible_range(real.dtype, use);
  const bool has_fixed_range = use.role >= Role::kUnitRange && use.role != Role::kPositive;
  if (!is_float(real.dtype) || real.count() < kFewestForStatistics || has_fixed_range) return plausible;
  const Interval coarse = coarse_range(without_mask_fill(real, figures));
  if (use.role != Role::kPositive && use.role != Role::kNonZero) return coarse;
  const double high = std::max(std::abs(coarse.low), std::abs(coarse.high));
  return high > 0 ? Interval{std::max(coarse.low, high / 16), high} : plausible;
}

/// Fixed examples of each rule that the real data broke. They tell nothing of it but that.
std::vector<double> violations(const Statistics& real, const Use& use) {
  const auto extent = static_cast<double>(use.extent);
  std::vector<double> numbers;
  if (real.nans > 0) numbers.push_back(std::nan(""));
  if (real.infinities > 0) numbers.insert(numbers.end(), {-HUGE_VAL, HUGE_VAL});
  if (use.role == Role::kPositive && real.low < 0) numbers.push_back(-0.5);
  if ((use.role == Role::kPositive || use.role == Role::kNonZero) && real.zeros > 0) numbers.push_back(0);
  if (use.role == Role::kUnitRange && (real.low <= -1 || real.high >= 1))
    numbers.push_back(real.low < -1 || real.high > 1 ? 2 : 1);
  if (use.role == Role::kIndex && extent > 0 && (real.high >= extent || real.low < -extent)) numbers.push_back(extent);
  return numbers;
}

double rounded_away(double number) {
  return number == 0 ? 0 : std::copysign(std::exp2(std::ceil(std::log2(std::abs(number)))), number);
}

}  // namespace

Tensor stand_in_activation(const Tensor& real, const Use& use, Outliers outliers, uint64_t seed, Renamer& renamer) {
  const bool has_numbers = bit_width(real.dtype) >= 8;
  const Statistics figures = has_numbers ? statistics(real) : Statistics{};
  Tensor result = replacement(real, activation_range(real, figures, use), seed, renamer);
  if (!has_numbers) return result;
  std::vector<double> planted = violations(figures, use);
  if (outliers == Outliers::kLarge && is_float(real.dtype)) {
    const double large = std::min(range_of(real.dtype).high, 1e30);
    planted.insert(planted.end(), {large, use.role == Role::kPositive ? 1 / large : -large});
  }
  if (outliers == Outliers::kReal && real.count() >= kFewestForStatistics && use.role != Role::kIndex) {
    const Interval limits = range_of(real.dtype);
    for (const double end : {figures.high, figures.low})
      planted.push_back(std::clamp(rounded_away(end), limits.low, limits.high));
  }
  planted.resize(std::min<size_t>(planted.size(), real.number_count()));
  const Bytes head = Tensor::of_numbers(real.dtype, {}, planted).bytes;
  result.bytes = Bytes::concat({head, result.bytes.slice(head.size(), result.bytes.size() - head.size())});
  return result;
}

}  // namespace biopsy
