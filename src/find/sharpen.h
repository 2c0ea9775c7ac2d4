// Once few nodes are left, a better question can be asked of them than of the whole model.
#pragma once

#include "search/search.h"

namespace biopsy {

/// An error can change its kind on the way: a Tanh turns an infinity into 1, and a wrong shape makes a later node
/// throw. If the best case is wrong without its last node too, starts the search over there. True if it did.
bool move_towards_the_cause(Search& search, const Failure& first);

/// Where the default reference is no witness, since it fails too, gives the same NaN or shares a race, starts the
/// search over with the second opinion, if that can be trusted on every node.
void ask_second_opinion(Search& search);

}  // namespace biopsy
