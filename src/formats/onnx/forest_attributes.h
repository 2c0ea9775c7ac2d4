#pragma once

#include "graph/format.h"

namespace biopsy::onnx_io {

/// Gives a TreeEnsemble, or the older regressor or classifier, random trees. It has as many trees and nodes as before.
void redraw_forest(const Graph& graph, Node& node, const Redrawing& how);

}  // namespace biopsy::onnx_io
