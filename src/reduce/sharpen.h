// Once few nodes are left, a better question can be asked of them than of the whole model.
#pragma once

#include "reduce/preflight.h"

namespace biopsy {

/// Where wrong numbers change their kind on the way to the outputs, as an infinity that a Tanh turns into 1, starts
/// the search over at the first nodes of the best case that go wrong. True if it did.
bool move_to_first_divergence(Search& search, const Found& found);

/// Where the default reference is no witness, since it fails too, gives the same NaN or shares a race, starts the
/// search over with the second opinion, if that can be trusted on every node.
void ask_second_opinion(Search& search);

}  // namespace biopsy
