// The forms in which users hand over a model's inputs, or the outputs that they expect.
#pragma once

#include "formats/numpy/npz.h"
#include "graph/graph.h"

namespace biopsy {

enum class Ports : uint8_t { kInputs, kOutputs };

/// One list per sample. An array without a name stands for the port at its position.
std::vector<Arrays> read_input_file(const Path& path, const Graph& graph, Ports ports,
                                    std::vector<std::string>& warnings);

}  // namespace biopsy
