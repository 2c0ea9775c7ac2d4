// All the ways in which a value's numbers are read. `find_uses` gives only the most demanding one, which would let a
// weight hide behind any shape that it also reaches.
#pragma once

#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "graph/dataflow.h"

namespace biopsy {

/// The most elements of a shape or a list of axes: padding for rank 8.
constexpr uint64_t kLongestShape = 16;

struct Readings {
  bool as_data = false;       ///< Computed with, or handed out.
  bool as_lookup = false;     ///< An index into a learned table, as a token id is.
  bool as_position = false;   ///< An index into an activation.
  bool as_term = false;       ///< Part of the arithmetic that gives one of those indices.
  bool as_limit = false;      ///< Compared with data, which then steers. The model copes with either outcome.
  bool as_structure = false;  ///< Goes into a shape, an axis, a count or a condition, which other numbers could break.
  bool verbatim = false;      ///< Is such structure itself, and at most moved on the way.

  /// The numbers that keep every index that it goes into within its table.
  std::optional<Interval> in_range;
  int64_t table_size = 0;  ///< Of the smallest such table; 0 if none is known.

  Use data_use = {.role = Role::kShapeOnly};  ///< What `find_data_uses` gives.
  bool steers_data = false;                   ///< Meets data on its way to structure, so it is no plain shape.

  bool as_index() const { return as_lookup || as_position || as_term; }
  /// Takes in the other's readings. True if that changed how it is read, or its range.
  bool merge(const Readings& other);
};

struct GraphReadings {
  std::vector<Readings> values;
  /// The operands, by node and position, that lead to structure or are limits.
  std::set<std::pair<NodeId, size_t>> structural_operands;
};

GraphReadings find_readings(const Dataflow& flow);

}  // namespace biopsy
