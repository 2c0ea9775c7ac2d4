#pragma once

#include <vector>

#include "graph/dataflow.h"

namespace biopsy {

/// For each value, the most demanding use that it reaches, followed back through the nodes that only move it,
/// through index and shape arithmetic, and into and out of regions.
std::vector<Use> find_uses(const Dataflow& flow);

/// Whether changing a constant with this use would change what runs, and not only the numbers.
inline bool is_structural(const Use& use) { return use.role >= Role::kIndex; }

}  // namespace biopsy
