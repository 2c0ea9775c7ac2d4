#pragma once

#include <string>
#include <vector>

#include "formats/mindir/tensors.h"

namespace biopsy::mindir_io {

/// Builds the graphs and the primitive table anew, in the current encoding. `mind_ir_version` stays, since it decides
/// whether an operator's settings are attributes or operands.
void build_model(const Graph& graph, TensorWriter& tensors, ModelProto& model);

/// The words that `build_model` uses by itself.
std::vector<std::string> writer_words();

}  // namespace biopsy::mindir_io
