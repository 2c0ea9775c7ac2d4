// The one way to take part of a graph. Extract, explode and reduce differ only in what they select.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "graph/dataflow.h"

namespace biopsy {

struct Selection {
  RegionId region = kMainRegion;
  /// Nodes of the region, and any of the regions around it that prepare their operands.
  std::vector<NodeId> nodes;
  /// By default the region's outputs that the nodes produce, and their other results that none of them reads.
  std::optional<std::vector<ValueId>> outputs;
  /// Inputs to keep although nothing reads them.
  std::vector<ValueId> inputs;
  /// Other entry points to keep whole.
  std::vector<RegionId> entry_points;
};

/// All of a region, with its own inputs and outputs.
Selection whole_region(const Graph& graph, RegionId region);

/// Adds what the selected nodes need to mean the same: the producers of values that cannot be fed, such as handles,
/// the nodes that set up their state, and the producers of the values for which `bring` holds.
void add_helpers(const Dataflow& flow, Selection& selection, const std::function<bool(ValueId)>& bring);

/// A graph of the selected nodes in their original order, with the constants and regions that they use and no
/// others. Every other value that they read becomes an input. Takes time in proportion to the result.
Graph cut(const Dataflow& flow, const Selection& selection);

/// The graph without the values, nodes and regions that an edit has left unused.
Graph compact(const Graph& graph, const std::vector<RegionId>& other_entry_points = {});

}  // namespace biopsy
