#pragma once

#include "graph/facts.h"
#include "graph/window.h"

namespace biopsy::mindir_io {

Facts facts(const Graph& graph, const Node& node);
std::vector<Window> windows(const Graph& graph, const Node& node);
AttributeRole attribute_role(const Node& node, const Attribute& attribute);

}  // namespace biopsy::mindir_io
