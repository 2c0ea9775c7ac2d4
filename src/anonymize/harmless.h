// Content that says nothing about training, and that optimisers look for.
#pragma once

#include "graph/tensor.h"

namespace biopsy {

/// A number that a person or a formula chose: a small integer, a root or reciprocal of one, a power of 2 or 10, one
/// decimal digit, a constant of GELU, or a limit of the type. Training hits these about once in ten thousand times.
bool is_well_known(double number, DType dtype);

/// Holds one well-known number throughout, or only zeros, ones and large negative numbers.
bool is_mask(const Tensor& tensor);

}  // namespace biopsy
