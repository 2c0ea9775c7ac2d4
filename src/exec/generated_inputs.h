#pragma once

#include "data/input_constraints.h"
#include "exec/case.h"

namespace biopsy {

/// Generates the required inputs that `values` lacks, to suit their readers and the inputs that are there. Returns the
/// first that cannot be generated, or kNone.
ValueId generate_missing(const Graph& graph, InputConstraints constraints, uint64_t seed, Recording& values);

}  // namespace biopsy
