// How a converted model arranges the elements of one of the original's values.
#pragma once

#include "graph/transposition.h"

namespace biopsy::conversion {

/// A tensor of the shape `from` is seen as `view`, transposed, and then seen as `to`. The default changes nothing.
struct Reordering {
  Shape from;
  Shape view;
  Axes axes;
  Shape to;

  bool is_plain() const { return from == to && axes.empty(); }
  /// These leave a tensor of another shape as it is.
  Tensor apply(const Tensor& original) const;
  Tensor undo(const Tensor& converted) const;
  /// Where the converted tensor's element at this position lies in the original's.
  uint64_t source_of(uint64_t position) const;

  auto operator<=>(const Reordering&) const = default;
};

/// The ways in which a transposition with a merge or a split of axes leads from one shape to the other, the simplest
/// first. The first keeps the order of the elements. None if their numbers differ.
std::vector<Reordering> reorderings_between(const Shape& from, const Shape& to);

}  // namespace biopsy::conversion
