#pragma once

#include "graph/format.h"

namespace biopsy::pt2 {

/// From the module stack and the stack trace that the export has left on the node.
SourcePlace source_place_of(const Node& node);

}  // namespace biopsy::pt2
