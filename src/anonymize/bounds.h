// The bound of a window as a sum of the numbers that it is made of.
#pragma once

#include <map>
#include <vector>

#include "anonymize/readings.h"
#include "graph/window.h"

namespace biopsy {

struct Term {
  NodeId node = kNone;  ///< That has the number, in `slot`. None for an input, which is the same for all its readers.
  Slot slot;
  ValueId value = kNone;  ///< The constant or input; none for an attribute.
  double number = 0;
  int sign = 1;

  /// Equal for the terms that have to change together.
  auto place() const { return std::tuple(node, slot, node == kNone ? value : kNone); }
};

struct Bound {
  std::vector<Term> terms;
  std::optional<Origin> rest;                   ///< Of what else goes into it, if anything does.
  std::vector<std::pair<NodeId, size_t>> path;  ///< The operands through which the terms reach it.

  double known_sum() const;
};

struct BoundPlace {
  NodeId node = kNone;
  Slot slot;
  NodeId call = kNone;  ///< Of the function that the node lies in, if it does.
};

/// Follows the slot back through sums, and through nodes that only move numbers, to constants, literals and `inputs`.
Bound trace_bound(const Dataflow& flow, const GraphReadings& readings, const std::map<ValueId, Tensor>& inputs,
                  const BoundPlace& place);

}  // namespace biopsy
