// Opening a model of any format.
#pragma once

#include <vector>

#include "graph/format.h"

namespace biopsy {

const std::vector<const Format*>& all_formats();

/// Null if no format claims the file.
const Format* recognise(const Bytes& file);

/// Throws an `Error` that names the file, the cause and what to try.
Graph load_model(const Path& path);

/// `load_model`, then the format's type inference.
Graph load_typed_model(const Path& path);

/// The files that no output may replace: the model's own, its data files, and `others`.
std::vector<Path> input_files(const Path& model, const Graph& graph, std::vector<Path> others = {});

}  // namespace biopsy
