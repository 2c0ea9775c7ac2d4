#pragma once

#include "graph/graph.h"

namespace biopsy::onnx_io {

/// Runs libonnx's inference, and takes its result for the values whose type or rank is unknown.
void infer_types(Graph& graph);

}  // namespace biopsy::onnx_io
