// What the audit has to look for.
#pragma once

#include "formats/pt2/source.h"
#include "graph/format.h"

namespace biopsy::pt2 {

void for_each_text(const Source& source, const std::function<void(const Text&)>& visit);
std::vector<std::pair<std::string, std::optional<FieldPolicy>>> field_policies();
std::vector<std::string> writer_words();

/// The example inputs, the parts of payloads that are no weight as they stand, and whatever else was packed along.
std::vector<std::pair<std::string, Bytes>> other_data(const Source& source);

}  // namespace biopsy::pt2
