#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace biopsy {

/// Changes with anything that a writer would write differently. Reads no weights that lie in a file.
uint64_t exact_fingerprint(const Graph& graph);

/// Equal for graphs with the same operators, attributes, types, shapes and structural constants, whatever their
/// names, weights and quantisation parameters.
uint64_t structure_fingerprint(const Graph& graph);

}  // namespace biopsy
