#pragma once

#include "formats/onnx/tensors.h"
#include "graph/dataflow.h"

namespace biopsy::onnx_io {

/// ONNX wants every graph named, so one that has no name gets this.
constexpr std::string_view kDefaultGraphName = "graph";

/// Fills `model`, faithfully unless the graph is anonymous.
void build_model(const Graph& graph, TensorWriter& tensors, onnx::ModelProto& model);

/// The same for type inference: sorted, with each value named by its id.
void build_inference_model(const Dataflow& flow, onnx::ModelProto& model);

/// As one file, unless that would be too large.
void write_model(const Graph& graph, const Path& path);
void write_with_data_file(const Graph& graph, const Path& path);

}  // namespace biopsy::onnx_io
