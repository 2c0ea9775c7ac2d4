// Small parts of a graph that do not touch run side by side as one model, each on recorded operands. That takes a few
// runs, and not one for each node.
#pragma once

#include "find/parts.h"
#include "oracle/arithmetic.h"

namespace biopsy {

struct Part {
  std::vector<NodeId> nodes;  ///< The first is the one to name.
  std::vector<ValueId> outputs;
};

/// Positions among the parts. One with an operand that was not recorded is in no batch.
using Batches = std::vector<std::vector<size_t>>;

/// `whole` holds recorded values, and `flow` is that of its graph.
Batches gather_batches(const Case& whole, const Dataflow& flow, const std::vector<Part>& parts);

Case side_by_side(const Case& whole, const Dataflow& flow, const std::vector<const Part*>& parts);

/// The same for all parts of a batch.
Arithmetic arithmetic_of(const Dataflow& flow, const Part& part);

}  // namespace biopsy
