#pragma once

#include <optional>
#include <string>
#include <vector>

#include "run/recording.h"

namespace biopsy {

/// The node that first turns finite numbers into NaN or infinity.
struct NonFiniteSource {
  std::string identity;              ///< The same after any cut, inlining or renaming.
  Key main_node = 0;                 ///< The node itself, or the one of the main region that holds it.
  std::vector<std::string> details;  ///< The node, and the ranges of its operands.
};

/// Records the graph, and follows a non-finite output back to where it starts.
std::optional<NonFiniteSource> find_non_finite_source(const Graph& graph, const Recording& inputs,
                                                      const Runner& runner);

}  // namespace biopsy
