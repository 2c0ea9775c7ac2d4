// How far a value is from the reference's, and how far it may be.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace biopsy {

/// A float may be off by `atol + rtol * |expected| + peak * max|expected|`. The last term lets a result that happens
/// to be near zero carry the rounding error of the large numbers that it came from.
struct Tolerance {
  double rtol = 0;
  double atol = 0;
  double peak = 0;
  double steps = 0;  ///< For integers of up to 16 bits, which are taken to be quantised. Wider ones must be equal.
};

/// The default `peak` of a graph that has no coarser arithmetic than float32.
constexpr double kFloat32Peak = 1e-4;

/// Follows the coarsest arithmetic in the graph. What the user gives replaces the default, as in numpy.allclose.
Tolerance choose_tolerance(const Graph& graph, std::optional<double> rtol, std::optional<double> atol);

struct Difference {
  /// In rising order of severity.
  enum class Kind : uint8_t { kNone, kValues, kNonFinite, kShape };
  Kind kind = Kind::kNone;
  uint64_t count = 0;
  uint64_t wrong = 0;  ///< Numbers past the tolerance.
  double largest_error = 0;
  double largest_expected = 0;
  double largest_relative = 0;  ///< Of one number against its own expected value, where that is not 0.
  double tolerance_used = 0;    ///< The largest error as a share of what is allowed there.

  struct Side {
    uint64_t nans = 0;
    uint64_t infinities = 0;
    double energy = 0;  ///< The sum of squares, over the places where both sides are finite.
  };
  Side actual;
  Side expected;
  double error_energy = 0;

  double relative_error() const { return largest_expected > 0 ? largest_error / largest_expected : largest_error; }
};

/// NaN equals NaN here. Quantised numbers are measured from their `zero_point`.
Difference difference(const Datum& actual, const Datum& expected, const Tolerance& tolerance, double zero_point = 0);

}  // namespace biopsy
