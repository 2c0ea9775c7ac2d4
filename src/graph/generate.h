#pragma once

#include "graph/tensor.h"

namespace biopsy {

/// A tensor whose numbers are spread evenly over `range`, computed whenever they are read and never stored.
/// Each depends only on the seed and its position, so any processor and thread count gives the same bytes.
/// For integers both ends of the range are included.
Tensor random_tensor(DType dtype, Shape shape, Interval range, uint64_t seed);

/// The tensor with as many of these numbers at its start as fit. Its elements have to be whole bytes.
Tensor starting_with(Tensor tensor, std::vector<double> numbers);

}  // namespace biopsy
