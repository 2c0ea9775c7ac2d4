#include "graph/statistics.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/error.h"

namespace biopsy {
namespace {

/// Counts the numbers that are not finite, and removes them.
void take_non_finite(std::vector<double>& numbers, Statistics& result) {
  std::erase_if(numbers, [&](double number) {
    if (std::isfinite(number)) return false;
    ++(std::isnan(number) ? result.nans : result.infinities);
    if (number < 0) ++result.negative_infinities;
    return true;
  });
}

/// Of finite numbers, with the sum of the squared deviations as their `spread`. It is compiled for one vector width
/// only, since weights are drawn after these figures, and the order of a sum must not depend on the processor.
Statistics of_block(std::span<const double> numbers) {
  const double origin = numbers[0];  // So that equal numbers have a spread of exactly 0.
  const double share = 1 / static_cast<double>(numbers.size());
  double low = origin;
  double high = origin;
  double zeros = 0;
  double offset = 0;
#pragma omp simd reduction(min : low) reduction(max : high) reduction(+ : zeros, offset)
  for (size_t i = 0; i < numbers.size(); ++i) {  // NOLINT(modernize-loop-convert)
    low = numbers[i] < low ? numbers[i] : low;
    high = numbers[i] > high ? numbers[i] : high;
    zeros += numbers[i] == 0 ? 1 : 0;
    offset += (numbers[i] - origin) * share;
  }
  const double mean = origin + offset;
  double squares = 0;
#pragma omp simd reduction(+ : squares)
  for (size_t i = 0; i < numbers.size(); ++i) squares += (numbers[i] - mean) * (numbers[i] - mean);  // NOLINT
  return {.zeros = static_cast<uint64_t>(zeros), .low = low, .high = high, .mean = mean, .spread = squares};
}

/// Reads a block of numbers every `stride` numbers.
Statistics measure(const Tensor& tensor, uint64_t block, uint64_t stride) {
  Statistics result;
  double finite = 0;
  double squares = 0;
  for (uint64_t first = 0; first < tensor.number_count(); first += stride) {
    check_interrupt();
    std::vector<double> numbers = tensor.numbers(first, block);
    result.count += numbers.size();
    take_non_finite(numbers, result);
    if (numbers.empty()) continue;
    const Statistics more = of_block(numbers);
    result.zeros += more.zeros;
    result.low = finite == 0 ? more.low : std::min(result.low, more.low);
    result.high = finite == 0 ? more.high : std::max(result.high, more.high);
    // Chan's update.
    const auto added = static_cast<double>(numbers.size());
    const double share = added / (finite + added);
    const double deviation = more.mean - result.mean;
    result.mean += deviation * share;
    squares += more.spread + finite * share * deviation * deviation;
    finite += added;
  }
  if (finite > 0) result.spread = std::sqrt(squares / finite);
  return result;
}

}  // namespace

Statistics statistics(const Tensor& tensor) {
  constexpr uint64_t kBlock = 1 << 13;
  return measure(tensor, kBlock, kBlock);
}

Statistics sampled_statistics(const Tensor& tensor) {
  constexpr uint64_t kBlock = 256;
  constexpr uint64_t kBlocks = 16;
  return measure(tensor, kBlock, std::max(kBlock, tensor.number_count() / kBlocks));
}

bool all_finite(const Datum& datum) {
  bool finite = true;
  for_each_tensor(datum, [&](const Tensor& t) { finite = finite && (!is_float(t.dtype) || statistics(t).finite()); });
  return finite;
}

double percentile(std::vector<double> values, double share) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return values[std::lround(share * static_cast<double>(values.size() - 1))];
}

}  // namespace biopsy
