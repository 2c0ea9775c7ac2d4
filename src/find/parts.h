// Runs some nodes of a graph by themselves, on the values that the reference gave the whole.
#pragma once

#include <vector>

#include "exec/case.h"
#include "graph/dataflow.h"

namespace biopsy {

/// The main region's nodes without constants: in the file's order, unless that is not one in which they can run.
std::vector<NodeId> running_order(const Dataflow& flow);

/// The results that something reads. Runtimes may leave the others unset.
std::vector<ValueId> used_results(const Dataflow& flow, NodeId node);

/// Such a node comes with every cut that reads it. Delegates fold it away, and may give zeros if it is exposed.
bool only_prepares_constants(const Dataflow& flow, NodeId node);

/// Some nodes of `whole` as a case whose outputs are what other nodes read. Exposing more could cure a fusion bug.
Case cut_part(const Case& whole, const Dataflow& flow, std::vector<NodeId> nodes);

/// The node, then those that it depends on, the nearest first. Those that prepare constants come with any cut.
std::vector<NodeId> nearest_ancestors(const Dataflow& flow, NodeId node, size_t most);

/// The nodes that depend on these values, the nearest first.
std::vector<NodeId> nearest_descendants(const Dataflow& flow, const std::vector<ValueId>& values, size_t most);

/// Whether the node, or one in a region that it runs, gives other results on each run.
bool draws_random_numbers(const Dataflow& flow, NodeId node);

}  // namespace biopsy
