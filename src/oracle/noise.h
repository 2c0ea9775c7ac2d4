// The measured tolerance: what rounding can do to a number is what a slight change of the inputs and weights does.
#pragma once

#include <cmath>
#include <span>

#include "oracle/difference.h"

namespace biopsy {

/// Two draws, each with both signs.
constexpr size_t kPerturbedRuns = 4;

/// `base` with room for four times each number's largest change in the `perturbed` runs, and the typical change.
/// Anything goes for a number that may pass the `largest`.
Tolerance with_noise(Tolerance base, const Datum& expected, std::span<const Datum> perturbed,
                     double largest = HUGE_VAL);

}  // namespace biopsy
