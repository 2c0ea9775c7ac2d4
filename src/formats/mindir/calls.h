// Branches and loops are calls: of a function, of a `Partial` that holds some of its arguments, or of a `Switch`
// among such. A loop is a function that calls itself.
#pragma once

#include "graph/facts.h"

namespace biopsy::mindir_io {

Facts call_facts(const Graph& graph, const Node& node);

/// Binds the functions that the node only hands on, and whose arguments are therefore not known.
void add_helper_bindings(const Graph& graph, const Node& node, Facts& facts);

}  // namespace biopsy::mindir_io
