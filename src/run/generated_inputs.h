#pragma once

#include "run/case.h"
#include "run/input_wishes.h"

namespace biopsy {

/// Generates the required inputs that `values` lacks, to suit their readers and the inputs that are there. Returns the
/// first that cannot be generated, or kNone.
ValueId generate_missing(const Graph& graph, Wishes wishes, uint64_t seed, Recording& values);

}  // namespace biopsy
