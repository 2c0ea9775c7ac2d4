// Graphs as text for people.
#pragma once

#include <string>

#include "graph/graph.h"

namespace biopsy {

/// A value's name, or "%12" if it has none. Printable.
std::string label(const Graph& graph, ValueId value);

/// "Conv '/stem/Conv'", or "CONV_2D 7" for a node without a name. Printable.
std::string describe(const Graph& graph, const Node& node);

/// "int8[1,4] (scale 0.5, zero point 3) = [1, 2, 3, 4]"; only short constants show their content.
std::string describe_type(const Value& value);

std::string to_string(const Graph& graph, const AttributeValue& value);

/// "y = Gemm(x, w, transB=1)"
std::string to_string(const Graph& graph, const Node& node);

/// Every region with its inputs, constants, nodes and outputs.
std::string to_string(const Graph& graph);

}  // namespace biopsy
