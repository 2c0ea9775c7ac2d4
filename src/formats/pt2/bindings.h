#pragma once

#include "graph/facts.h"

namespace biopsy::pt2 {

/// How a higher-order operator passes values to its bodies, which capture nothing, and the roles of its operands.
void add_bindings(const Graph& graph, const Node& node, Facts& facts);

}  // namespace biopsy::pt2
