#pragma once

#include "formats/glow/source.h"

namespace biopsy::glow {

/// Reads a model archive, or one of deferred weights, which gives a graph of constants only.
///
/// Types and quantisation come from doc strings (`$elemKind`, `$qScale`, `$qOffset`; `<kind>:<scale>:<offset>` in the
/// plain dialect) and from attributes (`i<k>_`, `o<k>_`, `out_scale`). `Predicate` and variadic lists are operands.
Graph read_graph(const Path& path, const Bytes& file);

/// Makes the weights in `path` the defaults of the graph's static inputs.
void attach_deferred_weights(Graph& graph, const Path& path);

bool is_static_input(const Value& value);

}  // namespace biopsy::glow
