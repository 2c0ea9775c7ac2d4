// Where a TFLite file holds text, and what the anonymous writer does with it.
#pragma once

#include "formats/tflite/source.h"
#include "graph/format.h"

namespace biopsy::tflite {

void for_each_text(const Source& source, const std::function<void(const Text&)>& visit);

std::vector<std::pair<std::string, std::optional<FieldPolicy>>> field_policies();

}  // namespace biopsy::tflite
