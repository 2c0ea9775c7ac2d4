#pragma once

#include <string>

#include "biopsy/common.h"
#include "graph/graph.h"

namespace biopsy {

/// The graph in Graphviz's language, with a box per inner region.
std::string to_dot(const Graph& graph);

/// Writes DOT, or SVG through Graphviz, by the file's extension.
void draw(const Graph& graph, const Path& path);

}  // namespace biopsy
