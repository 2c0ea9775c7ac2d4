// Judges many small parts of a graph, each on recorded operands. Parts that do not touch run side by side as one
// model, so a survey takes a few checks and not one for each node.
#pragma once

#include "measure/parts.h"
#include "search/checker.h"

namespace biopsy {

struct Part {
  std::vector<NodeId> nodes;  ///< The first is the one to name.
  std::vector<ValueId> outputs;
};

/// Each list holds positions among the parts, in rising order.
struct Surveyed {
  std::vector<size_t> wrong;
  std::vector<size_t> signed_zeros;  ///< Right, but for the sign of a zero.
  std::vector<size_t> left_out;      ///< The runner or the reference cannot run them alone.
};

/// `whole` holds recorded values, and `flow` is that of its graph.
Surveyed survey(Checker& checker, const Case& whole, const Dataflow& flow, const std::vector<Part>& parts,
                const Criterion& criterion);

/// A part by itself, as the survey has run it.
Case case_of(const Case& whole, const Dataflow& flow, const Part& part);

}  // namespace biopsy
