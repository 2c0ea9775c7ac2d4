// The forms in which users hand over a model's inputs.
#pragma once

#include "formats/numpy/npz.h"
#include "graph/graph.h"

namespace biopsy {

/// One list per sample. An array without a name stands for the input at its position.
std::vector<Arrays> read_input_file(const Path& path, const Graph& graph);

}  // namespace biopsy
