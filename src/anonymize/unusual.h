// Shapes, bounds and settings stay, and are too many to list. These are the ones that a reader should still see.
#pragma once

#include "anonymize/ledger.h"

namespace biopsy {

/// The numbers among them that are neither small, well known nor a size of the model, as text.
std::vector<std::string> unusual_numbers(const Graph& graph, const Ledger& ledger);

}  // namespace biopsy
