#pragma once

#include "graph/graph.h"

namespace biopsy::onnx_io {

/// See `Format::lapse_in`.
std::string find_lapse(const Graph& graph);

}  // namespace biopsy::onnx_io
