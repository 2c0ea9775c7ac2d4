#pragma once

#include "formats/glow/source.h"

namespace biopsy::glow {

/// Reads a model archive, or one of deferred weights, which gives a graph of constants only.
Graph read_graph(const Path& path, const Bytes& file);

/// Makes the weights in `path` the defaults of the graph's static inputs.
void attach_deferred_weights(Graph& graph, const Path& path);

bool is_static_input(const Value& value);

}  // namespace biopsy::glow
