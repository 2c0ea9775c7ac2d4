// Two ways to get at the nodes inside a region.
#pragma once

#include <optional>

#include "graph/cut.h"

namespace biopsy {

/// The graph with a node of the main region replaced by one run of one of its regions. Nothing where that cannot
/// give the node's results, as when a loop collects those of all its runs.
std::optional<Graph> inline_region(const Dataflow& flow, NodeId node, const Binding& binding);

/// A cut from any region as a model of its own. Inside a function, attributes take the values that its first call
/// gives them. Values keep their keys.
Graph hoist(const Dataflow& flow, const Selection& selection);

}  // namespace biopsy
