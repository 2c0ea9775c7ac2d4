// How a tensor lies in memory, in a form that outlives a change of its sizes.
#pragma once

#include <vector>

#include "graph/tensor.h"

namespace biopsy::pt2 {

struct Spacing {
  size_t axis = 0;
  int64_t gap = 0;       ///< Elements that are skipped after each run of the axes inside it.
  bool repeats = false;  ///< Its stride is 0.
};

/// The axes from the innermost out.
using Arrangement = std::vector<Spacing>;

Arrangement row_major(size_t rank);
bool is_row_major(const Shape& shape, const Shape& strides);

/// Axes that overlap, as those of a sliding window do, are moved apart.
Arrangement arrangement_of(const Shape& shape, const Shape& strides);
/// The same order of axes, with every element stored once and nothing between them.
Arrangement packed(Arrangement arrangement);
Shape strides_of(const Shape& shape, const Arrangement& arrangement);

/// How many elements lie between a view's first and its last, both included. Throws `Error` past the limits.
uint64_t span_of(const Shape& shape, const Shape& strides);

/// The view's elements in row-major order, read on demand. The storage has to hold its whole span.
Bytes gather(const Bytes& storage, uint64_t element_size, const Shape& shape, const Shape& strides);

/// The storage that holds the tensor in a packed arrangement.
Bytes storage_for(const Tensor& tensor, uint64_t element_size, const Arrangement& arrangement);

}  // namespace biopsy::pt2
