// Which values may belong together where their data does not tell, going by the two graphs alone.
#pragma once

#include "pair/walk.h"

namespace biopsy::conversion {

struct Guess {
  ValueId root = kNone;
  ValueId original = kNone;
  double cost = 0;  ///< The lower, the likelier.
};

/// The open roots in the cone of this one, in running order.
std::vector<ValueId> roots_before(const Walk& walk, ValueId root);

/// For these roots, with any value of the original that is free and has their size. The likeliest first.
std::vector<Guess> guesses_among(const Walk& walk, std::span<const ValueId> roots);

/// The same within both cones of a link.
std::vector<Guess> guesses_within(const Walk& walk, const Link& link);

/// Links at the border of this one's cone, each moved one step on in the original. A layer that has lost its fused
/// activation equals the original's value before that, and the next layer would get the blame.
std::vector<Link> moved_borders(const Walk& walk, const Link& link);

/// Whether the two cones are small, and start from the same values with the same weights.
bool is_likely(const Walk& walk, const Link& link);

}  // namespace biopsy::conversion
