// A segment is, in each model, the cone of the linked results of one node of the original.
#pragma once

#include <vector>

#include "biopsy/conversion.h"
#include "pair/probes.h"

namespace biopsy::conversion {

struct Segment {
  std::vector<Link> results;
  std::vector<NodeId> nodes;  ///< Of the original.
  Probe probe;                ///< The converted nodes.
};

/// In the original's order.
std::vector<Segment> find_segments(const Pair& pair, const Links& links);

/// The nodes, and those of the regions that they run.
std::vector<NodeId> with_inner_nodes(const Graph& graph, std::vector<NodeId> nodes);

/// The constants that the nodes read, in their regions too.
std::vector<ValueId> constants_of(const Graph& graph, const std::vector<NodeId>& nodes);
uint64_t bytes_of_constants(const Graph& graph, const std::vector<NodeId>& nodes);

/// Whether the converted nodes hold a value of this type, in their regions too.
bool computes_in(const Pair& pair, const Segment& segment, DType dtype);

/// Those that a user would call layers: not what only works out shapes or prepares constants.
std::vector<NodeId> layers_among(const Dataflow& flow, std::vector<NodeId> nodes);

/// The nodes' names, or those of their results where they have none.
std::vector<std::string> names_of(const Graph& graph, const std::vector<NodeId>& nodes);

}  // namespace biopsy::conversion
