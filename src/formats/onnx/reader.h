#pragma once

#include "formats/onnx/source.h"

namespace biopsy::onnx_io {

/// Builds the graph of a parsed model. `path` locates external data.
Graph read_model(const std::shared_ptr<Source>& source, const Path& path);

}  // namespace biopsy::onnx_io
