// Finds what a user names. An unknown name is an `Error` that suggests close ones.
#pragma once

#include <optional>
#include <string>

#include "graph/graph.h"

namespace biopsy {

/// By name, or by the "%12" that `inspect` shows for a value without one. A value of `region` is preferred, then one
/// of the main region; a name that is still ambiguous is an error.
ValueId find_value(const Graph& graph, const std::string& name, RegionId region = kMainRegion);

/// By name in `region`, or in any region if none is given; else by index.
NodeId find_node(const Graph& graph, const std::string& name, std::optional<RegionId> region);

}  // namespace biopsy
