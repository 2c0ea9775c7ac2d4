// Seeded data in place of constants.
#pragma once

#include "anonymize/name_map.h"
#include "anonymize/readings.h"

namespace biopsy {

/// Suits all the ways in which the constant is read.
Tensor stand_in_constant(const Tensor& data, const Readings& readings, uint64_t seed, Renamer& renamer);

/// Even parts of the same total.
Tensor stand_in_tally(const Tensor& data, Tally tally, uint64_t seed);

/// Seeded numbers of the tensor's type and shape, or new words for its strings.
Tensor replacement(const Tensor& tensor, Interval range, uint64_t seed, Renamer& renamer);

/// Statistics of fewer numbers would give the numbers themselves away.
constexpr uint64_t kFewestForStatistics = 16;

/// The range of an even spread with about the tensor's mean and deviation, each rounded to a power of two or a
/// multiple of one.
Interval coarse_range(const Tensor& tensor);

}  // namespace biopsy
