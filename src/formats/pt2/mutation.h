// A program writes in place, and the file does not say who sees that. Here each such write becomes edges.
#pragma once

#include <unordered_map>

#include "formats/pt2/source.h"

namespace biopsy::pt2 {

/// Fills in which operands the node writes, and which of its results may be views. Its bodies have been read.
void find_effects(const Graph& graph, const Node& node, Call& call);

/// Gives each node that writes a further result for every value that it changes and that is read later, and lets the
/// later readers take that. A cut then keeps the write, or is fed what it left.
void add_versions(Graph& graph, RegionId region);

/// Values that may share memory.
class Storages {
 public:
  /// Puts the node's views, and the versions that it makes, with their operands.
  void add(const Node& node);
  /// The first value of its group.
  ValueId of(ValueId value) const;

 private:
  std::unordered_map<ValueId, ValueId> firsts_;
};

}  // namespace biopsy::pt2
