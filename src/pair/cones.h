// A link joins a value of the original to the converted model's family that holds the same. A cone is all that leads
// to some values from the nearest linked ones. Cones may overlap.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "pair/pair.h"
#include "pair/reordering.h"

namespace biopsy::conversion {

struct Link {
  ValueId original = kNone;
  ValueId root = kNone;  ///< Of the converted family.
  bool by_name = false;
  Reordering order;
};

class Links {
 public:
  explicit Links(const Pair& pair);

  /// It replaces one that the root has.
  void add(const Link& link);
  /// Within one format, each comes after those that it depends on.
  const std::vector<Link>& all() const { return all_; }
  /// kNone where there is no link.
  ValueId original_of(ValueId root) const { return places_[root] != kNone ? at(root).original : kNone; }
  const Link& at(ValueId root) const { return all_[places_[root]]; }
  bool has_original(ValueId original) const { return is_linked_[original]; }

 private:
  std::vector<Link> all_;
  std::vector<int32_t> places_;  // In `all_`, by root.
  std::vector<bool> is_linked_;
};

struct Cone {
  std::vector<NodeId> nodes;    ///< In the file's order, without constants.
  std::vector<ValueId> border;  ///< The linked values that it reads, in rising order.
};

/// With `kNumbers`, what only gives shapes or constants is left out.
enum class Follow : uint8_t { kEverything, kNumbers };

Cone original_cone(const Pair& pair, const Links& links, std::span<const ValueId> values, Follow follow);

/// It includes the quantisation of its operands and of its results.
Cone converted_cone(const Pair& pair, const Links& links, std::span<const ValueId> roots, Follow follow);

}  // namespace biopsy::conversion
