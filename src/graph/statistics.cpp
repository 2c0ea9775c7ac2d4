#include "graph/statistics.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace biopsy {
namespace {

/// Reads a block of numbers every `stride` numbers.
Statistics measure(const Tensor& tensor, uint64_t block, uint64_t stride) {
  Statistics result;
  double finite = 0;
  double squares = 0;
  for (uint64_t first = 0; first < tensor.number_count(); first += stride) {
    check_interrupt();
    for (const double number : tensor.numbers(first, block)) {
      ++result.count;
      if (!std::isfinite(number)) {
        ++(std::isnan(number) ? result.nans : result.infinities);
        if (number < 0) ++result.negative_infinities;
        continue;
      }
      if (number == 0) ++result.zeros;
      result.low = finite == 0 ? number : std::min(result.low, number);
      result.high = finite == 0 ? number : std::max(result.high, number);
      const double deviation = number - result.mean;  // Welford's update.
      result.mean += deviation / ++finite;
      squares += deviation * (number - result.mean);
    }
  }
  if (finite > 0) result.spread = std::sqrt(squares / finite);
  return result;
}

}  // namespace

Statistics statistics(const Tensor& tensor) {
  constexpr uint64_t kBlock = 1 << 15;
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
