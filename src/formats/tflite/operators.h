// What TFLite operators do with their operands and options.
#pragma once

#include "graph/format.h"

namespace biopsy::tflite {

Facts facts(const Graph& graph, const Node& node);
std::vector<Window> windows(const Graph& graph, const Node& node);

AttributeRole attribute_role(const Node& node, const Attribute& attribute);

/// The cells that SAME padding adds to the height and the width.
Properties resolved_padding(const Graph& graph, const Node& node);

}  // namespace biopsy::tflite
