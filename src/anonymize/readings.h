// All the ways in which a value's numbers are read. `find_uses` gives only the most demanding one, which would let a
// weight hide behind any shape that it also reaches.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "anonymize/harmless.h"
#include "anonymize/origins.h"
#include "graph/dataflow.h"

namespace biopsy {

/// The most elements of a shape or a list of axes: padding for rank 8.
constexpr uint64_t kLongestShape = 16;

struct Readings {
  bool as_data = false;      ///< Computed with, or handed out.
  bool as_limit = false;     ///< Data that other data is compared with, as a threshold or an id is.
  bool ends_a_loop = false;  ///< Has a say in when a loop ends.

  bool as_lookup = false;    ///< An index into a learned table, as a token id is.
  bool as_position = false;  ///< An index into an activation.
  bool as_term = false;      ///< Part of the arithmetic that gives one of those indices.
  bool of_a_lookup = false;  ///< That index is a lookup.
  bool in_formula = false;   ///< That arithmetic does more than shift and scale ids, as a relative position's does.
  bool as_divisor = false;
  bool as_modulus = false;
  /// The numbers that keep every index that it goes into within its table.
  std::optional<Interval> in_range;
  int64_t table_size = 0;  ///< Of the smallest such table; 0 if none is known.
  int64_t table_end = 0;   ///< An index from this on is past the end of such a table for certain.

  bool as_structure = false;  ///< Goes into a shape, an axis, a count or a condition, which other numbers could break.
  bool as_size = false;       ///< Into more than a condition.
  bool as_start = false;      ///< Into the start of a window.
  bool is_asserted = false;   ///< Into a condition that has to hold.
  bool verbatim = false;      ///< Is such structure itself, and at most moved on the way.
  bool meets_data = false;    ///< Is computed with, or picked by, what was fed in on the way.
  bool is_compared = false;   ///< Is compared with other constants on the way.
  std::optional<Tally> tally;

  Use data_use = {.role = Role::kShapeOnly};  ///< What `find_data_uses` gives.

  bool as_index() const { return as_lookup || as_position || as_term; }
  /// Takes in the other's readings. True if that changed how it is read, or its range.
  bool merge(const Readings& other);
};

struct GraphReadings {
  std::vector<Readings> values;
  std::map<NodeId, Readings> literals;  ///< Of the attributes that stand for operands.
  /// The operands, by node and position, that lead to structure.
  std::set<std::pair<NodeId, size_t>> structural_operands;
  std::vector<Origin> origins;
  ShownSizes sizes;
};

GraphReadings find_readings(const Dataflow& flow);

}  // namespace biopsy
