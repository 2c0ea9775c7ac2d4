#include "anonymize/activations.h"

#include <algorithm>
#include <cmath>

#include "anonymize/stand_ins.h"
#include "base/hash.h"
#include "graph/generate.h"
#include "graph/plausible.h"
#include "graph/roles.h"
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
  const bool has_fixed_range =
      use.role == Role::kUnitRange || use.role == Role::kOpaque || is_quantization_parameter(use) || is_structural(use);
  if (!is_float(real.dtype) || real.count() < kFewestForStatistics || has_fixed_range) return plausible;
  const Interval coarse = coarse_range(without_mask_fill(real, figures));
  if (use.role != Role::kPositive && use.role != Role::kNonZero) return coarse;
  const double high = std::max(std::abs(coarse.low), std::abs(coarse.high));
  return high > 0 ? Interval{std::max(coarse.low, high / 16), high} : plausible;
}

/// Fixed examples of each rule that the real data broke. They tell nothing of it but that.
std::vector<double> violations(const Statistics& real, const Use& use) {
  const auto extent = static_cast<double>(use.end());
  std::vector<double> numbers;
  if (real.nans > 0) numbers.push_back(std::nan(""));
  if (real.negative_infinities > 0) numbers.push_back(-HUGE_VAL);
  if (real.infinities > real.negative_infinities) numbers.push_back(HUGE_VAL);
  if (use.role == Role::kPositive && real.low < 0) numbers.push_back(-0.5);
  if ((use.role == Role::kPositive || use.role == Role::kNonZero) && real.zeros > 0) numbers.push_back(0);
  if (use.role == Role::kUnitRange && (real.low <= -1 || real.high >= 1))
    numbers.push_back(real.low < -1 || real.high > 1 ? 2 : 1);
  if (use.role == Role::kIndex && extent > 0 && (real.high >= extent || real.low < -extent)) numbers.push_back(extent);
  return numbers;
}

/// To a power of two whose exponent is a multiple of `bits`.
double rounded_away(double number, int bits) {
  return number == 0 ? 0 : std::copysign(std::exp2(bits * std::ceil(std::log2(std::abs(number)) / bits)), number);
}

/// Stand-ins for the extremes that the real data held. An invented one could make a failure of its own.
std::vector<double> extremes(const Statistics& real) {
  constexpr double kLarge = 64;   // An exponential overflows float32 from 89 on.
  constexpr double kTiny = 1e-4;  // A reciprocal overflows float16 from a sixth of this on.
  constexpr int kBits = 4;
  std::vector<double> numbers;
  if (real.high >= kLarge) numbers.push_back(rounded_away(real.high, kBits));
  if (real.low <= -kLarge) numbers.push_back(rounded_away(real.low, kBits));
  if (real.low > 0 && real.low <= kTiny) numbers.push_back(1 / rounded_away(1 / real.low, kBits));
  if (real.zeros > 0) numbers.push_back(0);
  return numbers;
}

std::vector<double> outliers_of(const Tensor& real, const Statistics& figures, const Use& use, Outliers outliers) {
  std::vector<double> numbers;
  if (outliers == Outliers::kLarge && is_float(real.dtype)) numbers = extremes(figures);
  if (outliers == Outliers::kReal && real.count() >= kFewestForStatistics && use.role != Role::kIndex) {
    numbers = {rounded_away(figures.high, 1), rounded_away(figures.low, 1)};
  }
  const Interval limits = range_of(real.dtype);
  for (double& number : numbers) number = std::clamp(number, limits.low, limits.high);
  return numbers;
}

}  // namespace

Tensor stand_in_activation(const Tensor& real, const Use& use, Outliers outliers, uint64_t seed, Renamer& renamer) {
  const bool has_numbers = bit_width(real.dtype) >= 8;
  const Statistics figures = has_numbers ? statistics(real) : Statistics{};
  const Interval range = activation_range(real, figures, use);
  Tensor result = replacement(real, range, seed, renamer);
  if (!has_numbers) return result;
  // The real data may be an earlier repro's, from this very seed, and the audit would take it for a leak.
  constexpr uint64_t kEnoughToTell = 16;
  if (result.bytes.head(kEnoughToTell) == real.bytes.head(kEnoughToTell))
    result = replacement(real, range, mix(seed), renamer);
  std::vector<double> planted = violations(figures, use);
  planted.append_range(outliers_of(real, figures, use, outliers));
  return starting_with(std::move(result), std::move(planted));
}

}  // namespace biopsy
