#pragma once

#include "formats/mindir/source.h"

namespace biopsy::mindir_io {

/// Writes one file, or a split model where the name ends in `_graph.mindir` or one file cannot hold it.
void write_model(const Graph& graph, const Path& path);

}  // namespace biopsy::mindir_io
