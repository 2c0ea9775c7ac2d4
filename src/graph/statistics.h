#pragma once

#include "graph/tensor.h"

namespace biopsy {

/// `low`, `high`, `mean` and `spread` cover the finite numbers only.
struct Statistics {
  uint64_t count = 0;
  uint64_t nans = 0;
  uint64_t infinities = 0;
  uint64_t zeros = 0;
  double low = 0;
  double high = 0;
  double mean = 0;
  double spread = 0;                 ///< The standard deviation.
  uint64_t negative_infinities = 0;  ///< Among `infinities`.

  bool finite() const { return nans + infinities == 0; }
};

/// Reads the whole tensor, block by block.
Statistics statistics(const Tensor& tensor);

/// Reads a few thousand numbers from across the tensor, however large it is.
Statistics sampled_statistics(const Tensor& tensor);

bool all_finite(const Datum& datum);

/// The value that this share of the others lies below; 0 if there are none.
double percentile(std::vector<double> values, double share);

}  // namespace biopsy
