// A hollow model has zeros for weights. It loads as the original does, and compresses to almost nothing.
#pragma once

#include "anonymize/ledger.h"

namespace biopsy {

/// Empties the constants that `ledger` lists as replaced. Where a zero is invalid, one number fills the tensor.
void hollow_out(Graph& graph, const Ledger& ledger);

/// If the model is hollow, gives its weights seeded numbers. Zeros would otherwise pass for masks, and stay.
void refill(Graph& graph, uint64_t seed);

}  // namespace biopsy
