// The data that goes with a piece: its weights as inputs, and its recorded values.
#pragma once

#include <unordered_set>

#include "exec/recording.h"

namespace biopsy {

/// Turns the `learned` constants into inputs, where a runtime can be fed them, and enters their data in `values`.
void strip(Graph& piece, const std::unordered_set<Key>& learned, Recording& values);

/// Writes `STEM.inputs.npz` and `STEM.outputs.npz` for a cut. False if some value was not recorded.
bool write_recorded(const Graph& piece, const Recording& values, const Path& stem);

}  // namespace biopsy
