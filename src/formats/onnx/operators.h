// What ONNX operators do with their operands and attributes.
#pragma once

#include "graph/format.h"

namespace biopsy::onnx_io {

Facts facts(const Graph& graph, const Node& node);
std::vector<Window> windows(const Graph& graph, const Node& node);

AttributeRole attribute_role(const Graph& graph, const Node& node, const Attribute& attribute);

/// `pads` as the runtime will apply them, where `auto_pad` decides.
Properties resolved_padding(const Graph& graph, const Node& node);

/// Whether libonnx has a schema for the operator.
bool is_standard(const Node& node);

/// Whether any version of a standard operator has the attribute.
bool has_attribute_in_schema(const Node& node, const std::string& name);

}  // namespace biopsy::onnx_io
