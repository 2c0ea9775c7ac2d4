#pragma once

#include "graph/facts.h"

namespace biopsy::pt2 {

Facts facts(const Graph& graph, const Node& node);
Bracket bracket_of(const Node& node);
AttributeRole attribute_role(const Graph& graph, const Node& node, const Attribute& attribute);

}  // namespace biopsy::pt2
