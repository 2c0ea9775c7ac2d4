// Each move proposes smaller cases to the search until it has no more.
#pragma once

#include <array>

#include "search/search.h"

namespace biopsy::moves {

/// For an invalid model: repairs it if the failure stays, and else keeps only what makes it invalid.
void isolate_defect(Search& search);

/// Tries the suspects with growing neighbourhoods.
void guess(Search& search, const std::vector<Key>& suspects);

/// The first half of the nodes, the second, and the middle.
std::array<std::span<const Key>, 3> halves_of(std::span<const Key> nodes);

/// Keeps one of those halves, for as long as one fails.
void halve(Search& search);

/// Removes nodes anywhere. Their results become inputs, or constants if they depend on no input's numbers.
void remove_nodes(Search& search);

/// The same, but what follows from shapes becomes an input too. A bug of dynamic shapes goes away with a constant.
void feed_shapes(Search& search);

/// Removes nodes between others, whose readers take an earlier value instead. In inner regions, where nothing can
/// become an input, a value with no such stand-in is frozen.
void bypass(Search& search);

/// The same for all inner nodes at once that have no regions themselves. Inner branches may come to share a condition.
void empty_regions(Search& search);

/// Replaces one branch, loop or call by a region of it. True if it did.
bool open_region(Search& search);

/// Where no runtime could say what a custom operator gives, assumes that it is of its input's type, so that the nodes
/// after it can be cut. True if the failure survives that.
bool assume_types(Search& search);

/// Lets values lie in row-major order where the failure allows it, so that later cuts are fed in that order too. True
/// if any now does.
bool drop_strides(Search& search);

/// Drops outputs that leave no node unused.
void drop_outputs(Search& search);

/// Drops the other entry points that the failure does not need.
void drop_entry_points(Search& search);

/// Drops the earlier runs that the failure does not need.
void drop_runs(Search& search);

/// Lets loops run fewer times.
void lower_trip_counts(Search& search);

/// Makes dimensions smaller, all those of one size together.
void shrink_dimensions(Search& search);

/// Halves the tensors of these values along each axis, keeping whichever half still fails.
void crop_to_failure(Search& search, const std::vector<Key>& values);

/// The moves that remove nodes, over and over until none of them finds anything.
void reduce_structure(Search& search, const std::vector<Key>& suspects);

/// What becomes of a removed node's result that depends only on shapes.
enum class Shapes : uint8_t { kFrozen, kFed };

/// The best case cut down to some nodes of its main region. Nothing if that is no smaller, or cannot be fed.
std::optional<Case> keep_nodes(Search& search, std::span<const Key> keys, Shapes shapes = Shapes::kFrozen);

/// The same for any recorded case, which `flow` describes. The result may be no smaller.
std::optional<Case> keep_nodes(const Case& recorded, const Dataflow& flow, std::span<const Key> keys,
                               const Question& target, uint64_t seed, Shapes shapes = Shapes::kFrozen);

/// A region as a case of its own, on what its first run is given.
std::optional<Case> region_alone(const Case& recorded, const Dataflow& flow, RegionId region, const Recorder& recorder);

/// The case with generated data for the inputs that it lacks. Nothing if that cannot be made.
std::optional<Case> fed(Case subject, uint64_t seed);

/// The entry points beside the main region.
std::vector<RegionId> other_entry_points(const Dataflow& flow);

/// The tensor that a constant or an input holds; else null.
const Tensor* data_of(const Case& subject, ValueId value);
Tensor* data_of(Case& subject, ValueId value);

/// The same for each run, in order. A constant is there once.
std::vector<Tensor*> data_of_each_run(Case& subject, ValueId value);

/// The nodes of one of the best case's regions, without constants, in topological order.
std::vector<Key> node_keys(Search& search, RegionId region = kMainRegion);

}  // namespace biopsy::moves
