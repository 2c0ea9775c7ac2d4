// Other orders of a tensor's axes, as converters choose them.
#pragma once

#include "graph/tensor.h"

namespace biopsy {

/// Axis `i` of the result is axis `axes[i]` of the operand. Empty for the order as it is.
using Axes = std::vector<size_t>;

/// From NCHW to NHWC, for any rank above 2.
Axes channels_last(size_t rank);
Axes inverse(const Axes& axes);

template <typename T>
std::vector<T> permuted(const std::vector<T>& items, const Axes& axes) {
  std::vector<T> result = items;
  for (size_t i = 0; i < axes.size(); ++i) result[i] = items[axes[i]];
  return result;
}

/// Unchanged if the axes are for another rank, or its elements are not numbers of whole bytes.
Tensor transposed(const Tensor& tensor, const Axes& axes);

Tensor reshaped(Tensor tensor, Shape shape);

/// With leading sizes of 1 added or dropped, as far as that leads to this rank.
Tensor in_rank(Tensor tensor, size_t rank);

/// Without the sizes of 1.
Shape squeezed(Shape shape);

}  // namespace biopsy
