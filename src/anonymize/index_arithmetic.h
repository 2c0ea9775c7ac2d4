// Patterns in how indices and the bounds of windows are computed.
#pragma once

#include <map>

#include "graph/dataflow.h"

namespace biopsy {

/// Whether the node's operands, `except` for one, are ids or positions as they were given or counted, at most added up
/// and scaled. Then a number that it adds is an offset. After a difference or a clamp, it is part of a formula.
bool are_others_plain_ids(const Dataflow& flow, NodeId node, ValueId except);

/// Where a window's length does not depend on its computed start, that start is an index like any other. This gives the
/// role that each operand concerned then has, by node and position: `kIndex` for the start, and `kShapeOnly` where the
/// end is computed from it.
std::map<std::pair<NodeId, size_t>, Role> find_free_starts(const Dataflow& flow);

}  // namespace biopsy
