// Whose word counts on a TFLite node, and who shares a kernel for it.
#pragma once

#include "graph/format.h"

namespace biopsy::tflite {

std::vector<StandingWitness> witnesses();
Trust trust_in(std::string_view witness, const Node& node);
Names kernels_behind(std::string_view runner, const Node& node);

}  // namespace biopsy::tflite
