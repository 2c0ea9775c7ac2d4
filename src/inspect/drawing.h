#pragma once

#include <string>

#include "biopsy/common.h"
#include "graph/graph.h"

namespace biopsy {

/// Writes DOT, or SVG through Graphviz, by the file's extension.
void draw(const Graph& graph, bool folds, const Path& path);

/// Whether Graphviz would take more than a few seconds, unless the nodes are folded by their scopes.
bool is_too_large_to_draw(const Graph& graph);

}  // namespace biopsy
