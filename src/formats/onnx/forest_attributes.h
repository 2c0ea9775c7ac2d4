#pragma once

#include "graph/format.h"

namespace biopsy::onnx_io {

/// An attribute that is a list or a tensor. The older operators have both forms of some.
std::vector<double> numbers_named(const Node& node, const std::string& name);

/// The most that adding up its votes in float32 can be off by, in practice.
double rounding_error_of_forest(const Node& node);

/// Gives a TreeEnsemble, or the older regressor or classifier, random trees. It has as many trees and nodes as before.
void redraw_forest(const Graph& graph, Node& node, const Redrawing& how);

}  // namespace biopsy::onnx_io
