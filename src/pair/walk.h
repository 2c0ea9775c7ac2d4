// How far a walk through a converted model has come with matching it by data.
#pragma once

#include <map>

#include "pair/cones.h"
#include "pair/likeness.h"

namespace biopsy::conversion {

/// What some roots held in one run.
using Glimpses = std::map<ValueId, Glimpse>;

class Walk {
 public:
  explicit Walk(const Pair& pair);

  void link(const Link& link);
  /// Neither linked, nor inside the cone of a link.
  bool is_open(ValueId root) const { return !is_closed_[root]; }
  bool is_unlinked(ValueId original) const { return !is_taken_[original]; }
  /// Nor kept for an output.
  bool is_free(ValueId original) const { return is_unlinked(original) && !is_kept_[original]; }
  /// It holds real numbers, and not just those of its operand in another order.
  bool computes(ValueId root) const;

  /// The open ones among the roots from this place on, at most `count`.
  std::vector<ValueId> open_roots(size_t first, size_t count) const;
  /// Runs the converted model from these links to these roots, on the original's values. Nothing if that fails.
  Glimpses run(const Links& from, std::span<const ValueId> roots) const;
  /// Of equally close values, the first free one.
  Resemblance closest(const Glimpse& glimpse);

  const Pair& pair;
  Links links;
  Likeness likeness;
  std::vector<ValueId> roots;                  ///< Of the families that can be linked, in running order.
  std::map<ValueId, size_t> places;            ///< In `roots`.
  std::map<ValueId, const PortLink*> outputs;  ///< By root.

 private:
  std::vector<bool> is_closed_;
  std::vector<bool> is_taken_;
  std::vector<bool> is_kept_;
};

/// The order that a port's link stands for, on the pair's sample.
Reordering order_at(const Pair& pair, const PortLink& port);

}  // namespace biopsy::conversion
