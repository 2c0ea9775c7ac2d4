// Coarse facts about the old data that new data can be made to keep, where a failure needs them. Each is disclosed.
#pragma once

#include <array>
#include <set>
#include <string>

#include "anonymize/readings.h"

namespace biopsy {

/// From the one that says least, since a search gives them up from the back.
enum class Trait : uint8_t {
  kSigns,
  kZeros,
  kDenormals,
  kWholeNumbers,
  kTrees,
  kAlignment,
  kSpread,
  kFirstDigits,
  kLengths
};
constexpr std::array kAllTraits = {Trait::kSigns,        Trait::kZeros,       Trait::kDenormals,
                                   Trait::kWholeNumbers, Trait::kTrees,       Trait::kAlignment,
                                   Trait::kSpread,       Trait::kFirstDigits, Trait::kLengths};
using Traits = std::set<Trait>;

/// What it gives away.
std::string describe(Trait trait);

/// 0.7 for 0.7318, and 50,000 for 48,213.
double first_digit_of(double number);

/// `fresh`, with about the shares of negative numbers, zeros and denormals that `old` has, at seeded places.
Tensor with_traits(Tensor fresh, const Tensor& old, const Traits& traits, uint64_t seed);

/// The same, as far as a constant or an input that is read in these ways allows it.
Tensor with_traits(Tensor fresh, const Tensor& old, const Readings& readings, const Traits& traits, uint64_t seed);

}  // namespace biopsy
