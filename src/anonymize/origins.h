// What a value's numbers come from. Unlike a `Stage`, this is followed into and out of regions, so that a loop's
// counter is told from what the user fed in.
#pragma once

#include <vector>

#include "graph/dataflow.h"

namespace biopsy {

enum class Origin : uint8_t {
  kModel,   ///< Constants and shapes.
  kCounts,  ///< Also wide integers that were fed in, such as ids and lengths.
  kSignal,  ///< Also anything else that was fed in, drawn at random or kept as state.
};

/// `sources` is what `find_sources` gives.
std::vector<Origin> find_origins(const Dataflow& flow, const std::vector<std::vector<ValueId>>& sources);

}  // namespace biopsy
