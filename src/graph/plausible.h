#pragma once

#include "graph/facts.h"

namespace biopsy {

/// The zero point of symmetric quantisation: 0, or 128 for uint8.
double middle_of(DType dtype);

/// Numbers that suit a use, knowing nothing of the real ones: indices in range, masks of ones, divisors away from 0,
/// and kernels that neither swell nor shrink what passes through them.
Interval plausible_range(DType dtype, const Use& use);

}  // namespace biopsy
