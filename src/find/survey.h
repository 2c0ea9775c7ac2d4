// Judges many small parts of a graph, in batches.
#pragma once

#include "find/batches.h"
#include "search/checker.h"

namespace biopsy {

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
