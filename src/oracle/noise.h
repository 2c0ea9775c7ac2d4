// The measured tolerance: what rounding can do to a number is what a slight change of the inputs and weights does.
#pragma once

#include <span>

#include "exec/case.h"
#include "oracle/difference.h"

namespace biopsy {

/// Two draws, each with both signs.
constexpr size_t kPerturbedRuns = 4;

/// The case with each float input and weight multiplied by `1 + u * share`, for seeded u in [-1, 1].
Case perturbed(const Case& subject, double share, size_t run);

/// `base` with room for four times each number's largest change in the `perturbed` runs, and the typical change.
Tolerance with_noise(Tolerance base, const Datum& expected, std::span<const Datum> perturbed);

}  // namespace biopsy
