// An archive's text, as the audit needs it: what is private, apart from the words that Glow needs.
#pragma once

#include "graph/format.h"

namespace biopsy::glow {

void for_each_text(const Graph& graph, const std::function<void(const Text&)>& visit);

std::vector<std::pair<std::string, std::optional<FieldPolicy>>> field_policies();

std::vector<std::string> fixed_text();

}  // namespace biopsy::glow
