// A run of positions that a node takes along one axis, as a slice does. Its length is a shape, but where it lies may be
// an id or a chosen column.
#pragma once

#include <string>

#include "graph/graph.h"

namespace biopsy {

/// Where a node has a number: in an operand, or else in an attribute.
struct Slot {
  int32_t operand = kNone;
  std::string attribute;
  size_t element = 0;

  bool exists() const { return operand != kNone || !attribute.empty(); }
  auto operator<=>(const Slot&) const = default;
};

struct Window {
  ValueId whole = kNone;  ///< What it lies in; none for a range of numbers.
  int64_t axis = 0;
  int64_t size = 0;  ///< Of the whole along that axis; 0 if it is not known.
  Slot start;
  Slot end;
  int64_t length = 1;  ///< For a window without `end`.
  Slot step;           ///< Of a range.
};

}  // namespace biopsy
