#pragma once

#include <string>

#include "biopsy/common.h"
#include "graph/graph.h"

namespace biopsy {

/// Writes DOT, or SVG through Graphviz, by the file's extension.
void draw(const Graph& graph, const Path& path);

}  // namespace biopsy
