// A converted model holds one activation in several forms: as it is computed, quantised, dequantised or cast. Those
// values are a family. It is a tree, whose root is the value that is computed.
#pragma once

#include <optional>
#include <vector>

#include "pair/coding.h"

namespace biopsy::conversion {

class Families {
 public:
  explicit Families(const Dataflow& flow);

  const std::optional<Coding>& coding(ValueId value) const { return codings_[value]; }
  ValueId root(ValueId value) const { return roots_[value]; }
  /// The root first, and each other member after the one that it is made from.
  const std::vector<ValueId>& members(ValueId root) const { return members_[root]; }
  /// The member to compare. It is the last of the widest floats, since a quantiser may leave a Relu to the rounding.
  ValueId face(ValueId root) const;
  /// Whether the member takes the original's numbers, of type `wide`, as they are. The root does, and so does a member
  /// that only undoes the root's coding: nothing is rounded just to be widened again.
  bool is_entry(ValueId member, DType wide) const;

 private:
  std::vector<std::optional<Coding>> codings_;
  std::vector<ValueId> roots_;
  std::vector<std::vector<ValueId>> members_;
};

}  // namespace biopsy::conversion
