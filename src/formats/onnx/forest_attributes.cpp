#include "formats/onnx/forest_attributes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "formats/onnx/forest.h"
#include "formats/onnx/linked_attributes.h"
#include "formats/operator_table.h"

namespace biopsy::onnx_io {
namespace {

constexpr std::array<std::string_view, 7> kModeNames = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",   "BRANCH_GT",
                                                        "BRANCH_EQ",  "BRANCH_NEQ", "BRANCH_MEMBER"};

/// A damaged model may have lists of different lengths.
Shape column(const Node& node, const std::string& name, size_t length) {
  Shape integers = node.get<Shape>(name, {});
  integers.resize(length);
  return integers;
}

/// The splits of an old forest, by their place in its lists.
struct OldSplit {
  TestKind kind;
  int64_t feature = 0;
  int64_t if_true = 0;  // A leaf has a negative number of its own.
  int64_t if_false = 0;
};
using OldSplits = std::map<int64_t, OldSplit>;

/// The tests and the depth of the trees at these roots.
void add_traits(OldSplits splits, const Shape& roots, ForestOutline& outline) {
  outline.tests.clear();
  std::vector<std::pair<int64_t, int64_t>> pending;  // A split, and how many tests lie above it.
  for (const int64_t root : roots) pending.emplace_back(root, 0);
  while (!pending.empty()) {
    const auto [place, above] = pending.back();
    pending.pop_back();
    const auto entry = splits.extract(place);  // So each is met once, even in a cycle.
    if (entry.empty()) continue;
    OldSplit test = entry.mapped();
    while (test.kind.mode == SplitMode::kEq && splits.contains(test.if_false)) {
      const OldSplit next = splits.at(test.if_false);
      if (next.kind.mode != SplitMode::kEq || next.feature != test.feature || next.if_true != test.if_true) break;
      splits.erase(test.if_false);
      test.if_false = next.if_false;
      ++test.kind.length;
    }
    outline.tests.push_back(test.kind);
    outline.depth = std::max(outline.depth, above + 1);
    pending.emplace_back(test.if_true, above + 1);
    pending.emplace_back(test.if_false, above + 1);
  }
}

/// What the two forms have in common.
class ForestWriter {
 public:
  ForestWriter(const Graph& graph, Node& node, const Redrawing& how)
      : node_(node),
        how_(how),
        random_(how.seed),
        features_(std::max<int64_t>(size_along(graph, node.input(0), -1), 1)) {}

  /// TreeEnsembleRegressor and TreeEnsembleClassifier list leaves among the nodes, and have a list of votes.
  void redraw_older_form() {
    const std::string votes = node_.op == "TreeEnsembleClassifier" ? "class" : "target";
    const Shape tree_ids = node_.get<Shape>("nodes_treeids", {});
    const auto trees = std::ssize(std::set(tree_ids.begin(), tree_ids.end()));
    ForestOutline outline = plain_outline(trees, (std::ssize(tree_ids) - trees) / 2);
    if (how_.keeps_traits) add_traits_of_older_form(outline);
    const std::vector<Tree> forest = grow_forest(outline, random_);

    std::vector<std::string> modes;
    std::vector<double> values;
    std::vector<std::pair<int64_t, int64_t>> leaves;
    for (int64_t id = 0; id < std::ssize(forest); ++id) {
      const Tree& tree = forest[id];
      const auto number = [&](Branch branch) { return branch.index + (branch.is_leaf ? std::ssize(tree.splits) : 0); };
      for (int64_t place = 0; place < std::ssize(tree.splits) + tree.leaves; ++place) {
        const TreeSplit* split = place < std::ssize(tree.splits) ? &tree.splits[place] : nullptr;
        lists_["nodes_treeids"].push_back(id);
        lists_["nodes_nodeids"].push_back(place);
        lists_["nodes_featureids"].push_back(split != nullptr ? split->feature : 0);
        lists_["nodes_truenodeids"].push_back(split != nullptr ? number(split->if_true) : 0);
        lists_["nodes_falsenodeids"].push_back(split != nullptr ? number(split->if_false) : 0);
        modes.emplace_back(split != nullptr ? kModeNames[std::to_underlying(split->mode)] : "LEAF");
        values.push_back(split != nullptr ? split->values[0] : 0);
        if (split == nullptr) leaves.emplace_back(id, place);
      }
    }
    add_votes(votes, leaves, trees);
    written_["nodes_modes"] = modes;
    set_numbers("nodes_values", values);
    finish(modes.size());
  }

  /// TreeEnsemble has lists of splits and lists of leaves.
  void redraw_newer_form() {
    const Shape roots = node_.get<Shape>("tree_roots", {});
    const auto count = std::ssize(node_.get<Shape>("nodes_featureids", {}));
    ForestOutline outline = plain_outline(std::ssize(roots), count);
    if (how_.keeps_traits) add_traits_of_newer_form(roots, count, outline);
    const int64_t targets = std::max<int64_t>(node_.get<int64_t>("n_targets", 1), 1);

    std::vector<double> modes;
    std::vector<double> values;
    std::vector<double> members;
    for (Tree& tree : grow_forest(outline, random_)) {
      if (tree.splits.empty()) tree.splits.push_back({.values = {0}});  // A root has to be a split.
      const int64_t first_split = std::ssize(modes);
      const int64_t first_leaf = std::ssize(lists_["leaf_targetids"]);
      const int64_t target = std::ssize(lists_["tree_roots"]) % targets;
      const auto add_branch = [&](const std::string& side, Branch branch) {
        lists_["nodes_" + side + "leafs"].push_back(branch.is_leaf ? 1 : 0);
        lists_["nodes_" + side + "nodeids"].push_back(branch.index + (branch.is_leaf ? first_leaf : first_split));
      };
      lists_["tree_roots"].push_back(first_split);
      lists_["leaf_targetids"].resize(first_leaf + tree.leaves, target);
      for (const TreeSplit& split : tree.splits) {
        lists_["nodes_featureids"].push_back(split.feature);
        add_branch("true", split.if_true);
        add_branch("false", split.if_false);
        modes.push_back(std::to_underlying(split.mode));
        values.push_back(split.mode == SplitMode::kMember ? 0 : split.values[0]);
        if (split.mode != SplitMode::kMember) continue;
        members.append_range(split.values);
        members.push_back(std::nan(""));
      }
    }
    set_numbers("leaf_weights", weights("leaf_weights", lists_["leaf_targetids"].size(), std::ssize(roots)));
    set_numbers("nodes_modes", modes);
    set_numbers("nodes_splits", values);
    if (!members.empty()) set_numbers("membership_values", members);
    finish(modes.size());
  }

 private:
  ForestOutline plain_outline(int64_t trees, int64_t tests) const {
    return {.trees = trees, .features = features_, .tests = std::vector<TestKind>(tests)};
  }

  void add_traits_of_older_form(ForestOutline& outline) const {
    const auto modes = node_.get<std::vector<std::string>>("nodes_modes", {});
    const auto list = [&](const char* name) { return column(node_, name, modes.size()); };
    const Shape trees = list("nodes_treeids");
    const Shape ids = list("nodes_nodeids");
    const Shape features = list("nodes_featureids");
    const Shape if_true = list("nodes_truenodeids");
    const Shape if_false = list("nodes_falsenodeids");
    std::map<std::pair<int64_t, int64_t>, int64_t> places;
    for (int64_t i = 0; i < std::ssize(modes); ++i) places[{trees[i], ids[i]}] = i;
    OldSplits splits;
    Shape roots;
    for (int64_t i = 0; i < std::ssize(modes); ++i) {
      if (i == 0 || trees[i] != trees[i - 1]) roots.push_back(i);
      const auto mode = std::ranges::find(kModeNames, modes[i]);
      if (mode == kModeNames.end()) continue;
      splits[i] = {{static_cast<SplitMode>(mode - kModeNames.begin())},
                   features[i],
                   places[{trees[i], if_true[i]}],
                   places[{trees[i], if_false[i]}]};
    }
    add_traits(std::move(splits), roots, outline);
  }

  void add_traits_of_newer_form(const Shape& roots, int64_t count, ForestOutline& outline) const {
    std::vector<double> modes = numbers_named(node_, "nodes_modes");
    modes.resize(count);
    const auto branches = [&](const std::string& side) {
      Shape places = column(node_, "nodes_" + side + "nodeids", count);
      const Shape is_leaf = column(node_, "nodes_" + side + "leafs", count);
      for (int64_t i = 0; i < count; ++i) places[i] = is_leaf[i] != 0 ? ~places[i] : places[i];
      return places;
    };
    const Shape if_true = branches("true");
    const Shape if_false = branches("false");
    const Shape features = column(node_, "nodes_featureids", count);
    const std::vector<double> members = numbers_named(node_, "membership_values");
    auto set = members.begin();
    OldSplits splits;
    for (int64_t i = 0; i < count; ++i) {
      const bool is_known = modes[i] >= 0 && modes[i] < static_cast<double>(kModeNames.size());
      TestKind kind = {static_cast<SplitMode>(is_known ? static_cast<uint8_t>(modes[i]) : 0)};
      if (kind.mode == SplitMode::kMember) {
        const auto end = std::find_if(set, members.end(), [](double member) { return std::isnan(member); });
        kind.length = std::max<int64_t>(end - set, 1);
        set = end == members.end() ? end : end + 1;
      }
      splits[i] = {kind, features[i], if_true[i], if_false[i]};
    }
    add_traits(std::move(splits), roots, outline);
  }

  /// Each leaf gets an even share of as many votes as there were, at least one and at most one for each class.
  void add_votes(const std::string& votes, const std::vector<std::pair<int64_t, int64_t>>& leaves, int64_t trees) {
    const Shape old = node_.get<Shape>(votes + "_ids", {});
    const size_t labels = node_.get<Shape>("classlabels_int64s", {}).size() +
                          node_.get<std::vector<std::string>>("classlabels_strings", {}).size();
    const int64_t classes =
        bounded(votes == "class" ? static_cast<int64_t>(labels) : node_.get<int64_t>("n_targets", 1), 1);
    // Converters write two classes by votes for only one, which runtimes treat in a way of their own.
    const bool is_binary = votes == "class" && classes == 2 && std::set(old.begin(), old.end()).size() == 1;
    int64_t left = std::ssize(old);
    for (int64_t i = 0; i < std::ssize(leaves); ++i) {
      const auto [tree, place] = leaves[i];
      const int64_t share = std::clamp<int64_t>(left / (std::ssize(leaves) - i), 1, is_binary ? 1 : classes);
      for (int64_t vote = 0; vote < share; ++vote) {
        lists_[votes + "_treeids"].push_back(tree);
        lists_[votes + "_nodeids"].push_back(place);
        const int64_t first = share == classes ? 0 : tree;
        lists_[votes + "_ids"].push_back(is_binary ? std::clamp<int64_t>(old[0], 0, 1) : (first + vote) % classes);
      }
      left -= share;
    }
    set_numbers(votes + "_weights", weights(votes + "_weights", lists_[votes + "_ids"].size(), trees));
  }

  /// Their sum over all trees stays below 1, as a probability does.
  std::vector<double> weights(const std::string& name, size_t count, int64_t trees) {
    Interval range = {name == "class_weights" ? 0.25 : -1, 1};
    if (const std::vector<double> old = numbers_named(node_, name); how_.keeps_traits && !old.empty()) {
      range = {std::ranges::min(old) < 0 ? -1 : 0.25, std::ranges::max(old) > 0 ? 1 : -0.25};
      if (range.low > range.high) range = {0, 0};
    }
    std::vector<double> numbers(count);
    for (double& number : numbers) number = random_.uniform(range.low, range.high) / static_cast<double>(trees);
    return numbers;
  }

  /// In each form that the node has them in.
  void set_numbers(const std::string& name, const std::vector<double>& numbers) {
    for (const Attribute& old : node_.attributes) {
      if (old.name != name && old.name != name + "_as_tensor") continue;
      const auto* tensor = std::get_if<Tensor>(&old.value);
      if (tensor != nullptr && bit_width(tensor->dtype) > 0 && part_type(tensor->dtype) == tensor->dtype) {
        written_[old.name] = Tensor::of_numbers(tensor->dtype, {std::ssize(numbers)}, numbers);
      } else if (!node_.get<std::vector<double>>(old.name, {}).empty()) {
        written_[old.name] = numbers;
      }
    }
  }

  /// Whatever has not been written anew goes.
  void finish(size_t nodes) {
    const Shape old_tracks = node_.get<Shape>("nodes_missing_value_tracks_true", {});
    const bool tracks = how_.keeps_traits && std::ranges::contains(old_tracks, 1);
    for (size_t i = 0; i < nodes; ++i)
      lists_["nodes_missing_value_tracks_true"].push_back(tracks ? static_cast<int64_t>(random_.below(2)) : 0);
    set_numbers("nodes_hitrates", std::vector(nodes, 1.0));
    written_.insert(lists_.begin(), lists_.end());
    std::erase_if(node_.attributes, [&](const Attribute& attribute) {
      return is_linked(node_, attribute.name) && !written_.contains(attribute.name);
    });
    for (Attribute& attribute : node_.attributes) {
      if (written_.contains(attribute.name)) attribute.value = written_.at(attribute.name);
    }
  }

  Node& node_;
  const Redrawing& how_;
  Random random_;
  int64_t features_;
  std::map<std::string, Shape> lists_;
  std::map<std::string, AttributeValue> written_;
};

}  // namespace

std::vector<double> numbers_named(const Node& node, const std::string& name) {
  for (const Attribute& attribute : node.attributes) {
    if (attribute.name != name && attribute.name != name + "_as_tensor") continue;
    if (const auto data = as_tensor(attribute.value); data && data->count() > 0) return data->numbers();
  }
  return {};
}

double rounding_error_of_forest(const Node& node) {
  const auto largest = [&](const std::string& name) {
    double most = 0;
    for (const double number : numbers_named(node, name))
      most = std::isfinite(number) ? std::max(most, std::abs(number)) : most;
    return most;
  };
  const Shape ids = node.get<Shape>("nodes_treeids", {});
  const auto changes = std::ranges::count_if(std::views::pairwise(ids),
                                             [](auto pair) { return std::get<0>(pair) != std::get<1>(pair); });
  const auto trees = std::max(std::ssize(node.get<Shape>("tree_roots", {})), changes + 1);
  const double vote = std::max({largest("leaf_weights"), largest("class_weights"), largest("target_weights")});
  return 0x1p-21 * (static_cast<double>(trees) * vote + largest("base_values"));
}

void redraw_forest(const Graph& graph, Node& node, const Redrawing& how) {
  ForestWriter writer(graph, node, how);
  if (node.op == "TreeEnsemble") return writer.redraw_newer_form();
  writer.redraw_older_form();
}

}  // namespace biopsy::onnx_io
