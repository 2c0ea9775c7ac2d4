// Whose word counts on an ONNX node, and who shares a kernel for it.
#pragma once

#include "graph/format.h"

namespace biopsy::onnx_io {

std::vector<StandingWitness> witnesses();
Trust trust_in(std::string_view witness, const Node& node);
Names kernels_behind(std::string_view runner, const Node& node);

}  // namespace biopsy::onnx_io
