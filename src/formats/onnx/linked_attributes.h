// Learned attributes that an operator accepts only if they agree with each other.
#pragma once

#include "graph/format.h"

namespace biopsy::onnx_io {

bool is_linked(const Node& node, std::string_view attribute);

void redraw_linked(const Graph& graph, Node& node, const Redrawing& how);

}  // namespace biopsy::onnx_io
