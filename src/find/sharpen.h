// Once few nodes are left, a better question can be asked of them than of the whole model.
#pragma once

#include "find/witnesses.h"
#include "search/search.h"

namespace biopsy {

/// An error can change its kind on the way: a Tanh turns an infinity into 1, and a wrong shape makes a later node
/// throw. If the best case is wrong without its last node too, starts the search over there. True if it did.
bool move_towards_the_cause(Search& search, const Failure& first);

/// Where the default reference proves nothing, since it fails too, gives the same NaN or shares a race, starts the
/// search over with a witness that is vetted for every node.
void turn_to_witness(Search& search, Witnesses& witnesses);

}  // namespace biopsy
