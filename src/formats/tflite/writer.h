#pragma once

#include "formats/tflite/source.h"

namespace biopsy::tflite {

/// The runtime gives subgraphs whose name starts with this a meaning, so renaming keeps it.
constexpr std::string_view kValidationPrefix = "VALIDATION:";

Bytes serialize_model(const Graph& graph);

}  // namespace biopsy::tflite
