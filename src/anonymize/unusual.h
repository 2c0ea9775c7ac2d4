// Shapes, bounds and settings stay, and are too many to list. These are the ones that a reader should still see.
#pragma once

#include "anonymize/ledger.h"

namespace biopsy {

/// The numbers among them that are neither well known nor a size of the model, as text. One may be an id, as the start
/// of a slice that takes one row of a table is.
std::vector<std::string> unusual_numbers(const Graph& graph, const Ledger& ledger);

}  // namespace biopsy
