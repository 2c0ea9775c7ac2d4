#pragma once

#include <optional>
#include <string>
#include <vector>

#include "exec/region_view.h"

namespace biopsy {

/// The node at which NaN first appears; where the outputs hold none, infinity.
struct NonFiniteSource {
  std::string identity;              ///< The same after any cut, inlining or renaming.
  Key main_node = 0;                 ///< The node itself, or the one of the main region that holds it.
  std::vector<std::string> details;  ///< The node, and the ranges of its operands.
  bool is_nan = false;
  bool is_given = false;  ///< No node makes one. They only pass on what the inputs or the constants hold.
};

/// Follows the non-finite outputs of a recorded region back to where they start. Nothing if the recording has none.
std::optional<NonFiniteSource> find_non_finite_source(const RegionView& view, const Recorder& recorder);

}  // namespace biopsy
