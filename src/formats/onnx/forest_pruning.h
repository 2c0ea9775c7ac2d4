// Cuts a real forest down, so that what is left of it can be listed.
#pragma once

#include "graph/format.h"

namespace biopsy::onnx_io {

/// Its leaves, its tests for equality and the members of its sets. Nothing for a damaged forest.
std::vector<Key> parts_of_forest(const Node& node);

/// Keeps those parts, which are sorted. A test with nothing left on one side gives way to the other side. Trees and
/// nodes are numbered anew. False if no tree is left.
bool prune_forest(Node& node, std::span<const Key> kept);

}  // namespace biopsy::onnx_io
