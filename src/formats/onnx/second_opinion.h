// How far onnx's reference evaluator, and a runtime's own rounding, can be relied on.
#pragma once

#include "graph/format.h"

namespace biopsy::onnx_io {

/// The evaluator has bugs of its own. tests/test_second_opinion.py sweeps every operator that gets a verdict.
Trust trust_in_evaluator(const Graph& graph, const Node& node);

/// Whether the operator only moves, selects, compares or rounds, so that it leaves a kernel no freedom.
bool is_exact(const Node& node);

}  // namespace biopsy::onnx_io
