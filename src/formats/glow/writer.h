#pragma once

#include "biopsy/common.h"
#include "graph/graph.h"

namespace biopsy::glow {

/// Writes the archive, and beside it any deferred weights. `same_data` says that no number has been replaced.
void write_graph(const Graph& graph, const Path& path, bool same_data);

}  // namespace biopsy::glow
