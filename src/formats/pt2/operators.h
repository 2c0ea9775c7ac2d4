#pragma once

#include "graph/facts.h"
#include "graph/window.h"

namespace biopsy::pt2 {

Facts facts(const Graph& graph, const Node& node);
Bracket bracket_of(const Node& node);
std::vector<Window> windows(const Graph& graph, const Node& node);
AttributeRole attribute_role(const Node& node, const Attribute& attribute);

}  // namespace biopsy::pt2
