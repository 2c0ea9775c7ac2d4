#pragma once

#include "graph/tensor.h"

namespace biopsy {

/// A pattern with as many stored elements, at seeded places. Where pruning left weights is learned data too.
Sparsity redraw(const Sparsity& sparsity, uint64_t seed);

}  // namespace biopsy
