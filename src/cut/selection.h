// Turns what a user asks of `extract` into a selection.
#pragma once

#include <string>

#include "graph/cut.h"

namespace biopsy {

/// The nodes of the main region that compute `to` from `from`. Either may be empty, and then means the region's own
/// inputs, or its outputs that depend on `from`. Throws an `Error` that lists every value that is missing.
Selection select_between(const Dataflow& flow, const std::vector<ValueId>& from, std::vector<ValueId> to);

/// The nodes of the main region within `radius` edges of `centre`.
std::vector<NodeId> neighbourhood(const Dataflow& flow, NodeId centre, int radius);

/// The nodes with the indices in a list such as "10-20,33".
std::vector<NodeId> nodes_in_ranges(const Graph& graph, RegionId region, const std::string& ranges);

/// The nodes with what prepares their constants. Every result that is read outside of them is an output.
Selection select_nodes(const Dataflow& flow, std::vector<NodeId> nodes);

}  // namespace biopsy
