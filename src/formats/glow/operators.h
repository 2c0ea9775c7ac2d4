// What Glow's operators do with their operands and attributes. Those of ONNX are left to the ONNX folder.
#pragma once

#include "graph/facts.h"
#include "graph/window.h"

namespace biopsy::glow {

Facts facts(const Graph& graph, const Node& node);
std::vector<Window> windows(const Graph& graph, const Node& node);

AttributeRole attribute_role(const Graph& graph, const Node& node, const Attribute& attribute);

}  // namespace biopsy::glow
