// Finds the original's activations in the converted model. Weights are not matched, so it does not matter how they
// were folded, packed or transposed.
//
// The walk goes through the converted model, runs each cone on the original's values, and looks for the result among
// the original's next values. A name is only a guess: it lets many cones run at once, and it settles ties. That is
// for two models of one format and layout; data_matching.h has the others.
#pragma once

#include "pair/cones.h"

namespace biopsy::conversion {

/// The inputs come first.
Links match_values(const Pair& pair);

/// Whether the value is one of the original's that could be matched.
bool is_activation(const Pair& pair, ValueId original);

}  // namespace biopsy::conversion
