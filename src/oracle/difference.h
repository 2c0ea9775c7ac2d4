// How far a value is from the reference's, and how far it may be.
#pragma once

#include <memory>
#include <vector>

#include "graph/tensor.h"
#include "oracle/energies.h"

namespace biopsy {

/// A float may be off by `margin * (atol + rtol * |expected| + peak * max|expected| + noise)`, and an integer by
/// `steps + noise`.
struct Tolerance {
  double rtol = 0;
  double atol = 0;
  double peak = 0;   ///< Where noise is not measured, or the operands are exact.
  double steps = 0;  ///< For integers of up to 16 bits, which are taken to be quantised.
  /// One entry for each number of the value. Where it is infinite, anything goes.
  std::shared_ptr<const std::vector<float>> noise;
  double margin = 1;
  uint64_t spare = 0;        ///< So many quantised numbers may be one step off, although they lie near no tie.
  bool is_unstable = false;  ///< Rounding alone changes the value's shape, so nothing can be said of it.
};

struct Difference {
  /// In rising order of severity.
  enum class Kind : uint8_t { kNone, kValues, kNonFinite, kShape };
  Kind kind = Kind::kNone;
  uint64_t count = 0;
  uint64_t wrong = 0;                 ///< Numbers past the tolerance.
  std::vector<uint64_t> first_wrong;  ///< The positions of a few of them.
  uint64_t signed_zeros = 0;          ///< Zeros of the other sign, which are not wrong in themselves.
  double largest_error = 0;
  double largest_expected = 0;
  double largest_relative = 0;  ///< Of one number against its own expected value, where that is not 0.
  double largest_excess = 0;    ///< Of a wrong number's error over its relative tolerance.
  double tolerance_used = 0;    ///< The largest error as a share of what is allowed there.

  struct Counts {
    uint64_t nans = 0;
    uint64_t infinities = 0;
  };
  Counts actual;
  Counts expected;
  Energies energies;  ///< Over the places where both sides are finite.
};

/// NaN equals NaN here. Quantised numbers are measured from their `zero_point`.
Difference difference(const Datum& actual, const Datum& expected, const Tolerance& tolerance, double zero_point = 0);

/// Whether both have the same kind, element types and shapes throughout.
bool have_one_shape(const Datum& first, const Datum& second);

/// Where the element at this position of the data lies along each axis.
Shape index_of(const Shape& shape, uint64_t position);

constexpr uint64_t kBlockOfNumbers = 1 << 13;  // A few such blocks stay in the cache.
/// Up to `kBlockOfNumbers` from `first` on.
std::vector<double> read_block(const Tensor& tensor, uint64_t first);

/// The part of the tolerance that is the same for every number of a tensor, without the margin.
double fixed_allowance(const Tensor& expected, const Tolerance& tolerance);

}  // namespace biopsy
