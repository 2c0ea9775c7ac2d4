// Each pass proposes smaller candidates to the search until it has no more.
#pragma once

#include "reduce/search.h"

namespace biopsy::passes {

/// Tries the suspects with growing neighbourhoods.
void guess(Search& search, const std::vector<Key>& suspects);

/// Keeps the first half of the nodes, else the second, else the middle, for as long as one of them fails.
void halve(Search& search);

/// Removes nodes anywhere. Their results become inputs, or constants if they depend on no input's numbers.
void remove_nodes(Search& search);

/// Removes nodes between others, whose readers take an earlier value instead. In inner regions, where nothing can
/// become an input, a value with no such stand-in is frozen.
void bypass(Search& search);

/// Replaces one branch, loop or call by a region of it. True if it did.
bool open_region(Search& search);

/// Where no runtime could say what a custom operator gives, assumes that it is of its input's type, so that the nodes
/// after it can be cut. True if the failure survives that.
bool assume_types(Search& search);

/// Drops outputs that leave no node unused.
void drop_outputs(Search& search);

/// Makes dimensions smaller, all those of one size together.
void shrink_dimensions(Search& search);

/// The passes that remove nodes, over and over until none of them finds anything.
void reduce_structure(Search& search, const std::vector<Key>& suspects);

/// The best candidate cut down to some nodes of its main region. Nothing if that is no smaller, or cannot be fed.
std::optional<Candidate> keep_nodes(Search& search, std::span<const Key> keys);

/// The nodes of one of the best candidate's regions, without constants, in topological order.
std::vector<Key> node_keys(Search& search, RegionId region = kMainRegion);

}  // namespace biopsy::passes
