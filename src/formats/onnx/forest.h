// Random decision trees, in a form that is neutral between ONNX's two ways of storing them.
#pragma once

#include <cstdint>
#include <vector>

#include "base/hash.h"

namespace biopsy::onnx_io {

/// In the order in which TreeEnsemble numbers them.
enum class SplitMode : uint8_t { kLeq, kLt, kGte, kGt, kEq, kNeq, kMember };

/// One decision. It takes a chain of nodes where it asks for one of several values with `kEq`.
struct TestKind {
  SplitMode mode = SplitMode::kLeq;
  int64_t length = 1;  ///< Of the chain, or of the set of a `kMember`.
  auto operator<=>(const TestKind&) const = default;
};

/// All that a new forest takes from an old one.
struct ForestOutline {
  int64_t trees = 0;
  int64_t features = 1;
  std::vector<TestKind> tests;
  int64_t depth = 0;  ///< The most tests on a way to a leaf; 0 where any will do.
};

struct Branch {
  bool is_leaf = true;
  int64_t index = 0;  ///< Among the tree's leaves, or its splits.
};

struct TreeSplit {
  SplitMode mode = SplitMode::kLeq;
  int64_t feature = 0;
  std::vector<double> values;  ///< One, or the members of a set.
  Branch if_true;
  Branch if_false;
};

struct Tree {
  std::vector<TreeSplit> splits;  ///< The root is the first. A tree without any is one leaf.
  int64_t leaves = 1;
};

/// The tests are dealt out evenly.
std::vector<Tree> grow_forest(ForestOutline outline, Random& random);

}  // namespace biopsy::onnx_io
