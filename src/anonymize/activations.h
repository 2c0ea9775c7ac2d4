#pragma once

#include "anonymize/name_map.h"
#include "graph/facts.h"

namespace biopsy {

enum class Outliers : uint8_t {
  kNone,
  kLarge,  ///< A zero, and very large or tiny numbers to a power of 16, each only if the real data held one.
  kReal,   ///< The real data's least and greatest values, rounded away to a power of two.
};

/// Seeded data in place of a real input or activation, of about its mean and spread. It respects the domain of its
/// use, unless the real data did not: then its first element breaks the same rule, so the break survives shrinking.
Tensor stand_in_activation(const Tensor& real, const Use& use, Outliers outliers, uint64_t seed, Renamer& renamer);

}  // namespace biopsy
