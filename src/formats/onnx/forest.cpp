#include "formats/onnx/forest.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <span>

namespace biopsy::onnx_io {
namespace {

/// Grows a tree from its root, by giving each side of a test a share of the tests that are left.
class Grower {
 public:
  Grower(int64_t features, Random& random) : features_(features), random_(random) {}

  Tree grow(std::span<const TestKind> tests, int64_t depth, bool is_exact) && {
    tree_.leaves = 0;
    pending_.push_back({.tests = tests, .depth = depth, .is_exact = is_exact});
    while (!pending_.empty()) {
      const Subtree subtree = pending_.back();
      pending_.pop_back();
      add(subtree);
    }
    return std::move(tree_);
  }

 private:
  struct Subtree {
    std::span<const TestKind> tests;
    int64_t depth = 0;      // The most that it may have.
    bool is_exact = false;  // It has to reach that depth, as far as its tests allow.
    // The chain above it. All of its nodes lead here if true, and the last one if false.
    int64_t first_parent = 0;
    int64_t parents = 0;
    bool is_true_side = false;
  };

  void add(const Subtree& subtree) {
    const bool is_leaf = subtree.tests.empty();
    const Branch here = {is_leaf, is_leaf ? tree_.leaves++ : std::ssize(tree_.splits)};
    const auto parents = std::span(tree_.splits).subspan(subtree.first_parent, subtree.parents);
    for (TreeSplit& parent : parents) {
      if (subtree.is_true_side) parent.if_true = here;
    }
    if (!parents.empty() && !subtree.is_true_side) parents.back().if_false = here;
    if (is_leaf) return;

    add_test(subtree.tests.front());
    const int64_t chain = std::ssize(tree_.splits) - here.index;
    const std::span<const TestKind> rest = subtree.tests.subspan(1);
    const int64_t depth = subtree.depth - 1;
    const int64_t share = share_of_true_side(std::ssize(rest), depth, subtree.is_exact);
    pending_.push_back({rest.first(share), depth, subtree.is_exact, here.index, chain, true});
    pending_.push_back({rest.subspan(share), depth, false, here.index, chain, false});
  }

  int64_t share_of_true_side(int64_t tests, int64_t depth, bool is_exact) {
    constexpr int64_t kDeeperThanAnyCount = 40;
    const int64_t capacity = (int64_t{1} << std::clamp<int64_t>(depth, 0, kDeeperThanAnyCount)) - 1;
    const int64_t most = std::min(tests, capacity);
    const int64_t least = std::min(most, std::max(tests - capacity, is_exact ? depth : 0));
    return least + static_cast<int64_t>(random_.below(most - least + 1));
  }

  /// Categories are whole numbers from 1 on.
  void add_test(TestKind test) {
    TreeSplit split = {.mode = test.mode, .feature = static_cast<int64_t>(random_.below(features_))};
    if (test.mode == SplitMode::kMember) {
      split.values.resize(test.length);
      std::iota(split.values.begin(), split.values.end(), 1.0);
      return tree_.splits.push_back(std::move(split));
    }
    const bool is_categorical = test.mode == SplitMode::kEq || test.mode == SplitMode::kNeq;
    for (int64_t link = 1; link <= test.length; ++link) {
      split.values = {is_categorical ? static_cast<double>(link) : random_.uniform(-1, 1)};
      split.if_false = {.is_leaf = false, .index = std::ssize(tree_.splits) + 1};
      tree_.splits.push_back(split);
    }
  }

  int64_t features_;
  Random& random_;
  Tree tree_;
  std::vector<Subtree> pending_;
};

}  // namespace

std::vector<Tree> grow_forest(ForestOutline outline, Random& random) {
  std::vector<TestKind>& tests = outline.tests;
  std::ranges::sort(tests);  // Their order is learned.
  for (size_t i = tests.size(); i > 1; --i) std::swap(tests[i - 1], tests[random.below(i)]);
  std::vector<Tree> trees;
  std::span<const TestKind> rest = tests;
  for (int64_t left = outline.trees; left > 0; --left) {
    const size_t count = (rest.size() + left - 1) / left;
    const int64_t least_depth = std::bit_width(count);
    // Some room, so that not every tree is a full one.
    const int64_t depth = outline.depth > 0 ? std::max(outline.depth, least_depth) : least_depth + 2;
    trees.push_back(Grower(outline.features, random).grow(rest.first(count), depth, outline.depth > 0));
    rest = rest.subspan(count);
  }
  return trees;
}

}  // namespace biopsy::onnx_io
