#include "formats/onnx/forest_pruning.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "formats/onnx/forest.h"
#include "formats/onnx/forest_attributes.h"
#include "formats/onnx/linked_attributes.h"

namespace biopsy::onnx_io {
namespace {

/// A test or a leaf, by its row in the node's lists. TreeEnsemble's leaves, which have lists of their own, come last.
struct Row {
  bool is_leaf = true;
  bool is_equality = false;
  std::array<size_t, 2> children = {};  // If true, and if false.
  Shape members;                        // Places in `membership_values`, the last of which ends the set.
};

struct Table {
  std::vector<Row> rows;
  std::vector<size_t> roots;
  size_t node_rows = 0;
  std::vector<size_t> leaf_of_vote;  // For the older form.
};

constexpr std::array<std::string_view, 2> kSides = {"true", "false"};

bool is_newer_form(const Node& node) { return node.op == "TreeEnsemble"; }
std::string votes_of(const Node& node) { return node.op == "TreeEnsembleClassifier" ? "class_" : "target_"; }
Shape list(const Node& node, const std::string& name) { return node.get<Shape>(name, {}); }
std::string side_list(size_t side, std::string_view what) {
  return "nodes_" + std::string(kSides[side]) + std::string(what);
}

Table read_older_form(const Node& node) {
  const auto modes = node.get<Names>("nodes_modes", {});
  const Shape trees = list(node, "nodes_treeids");
  const Shape ids = list(node, "nodes_nodeids");
  const std::array children = {list(node, side_list(0, "nodeids")), list(node, side_list(1, "nodeids"))};
  std::map<std::pair<int64_t, int64_t>, size_t> places;
  for (size_t i = 0; i < modes.size(); ++i) places[{trees.at(i), ids.at(i)}] = i;
  Table table = {.node_rows = modes.size()};
  for (size_t i = 0; i < modes.size(); ++i) {
    if (i == 0 || trees[i] != trees[i - 1]) table.roots.push_back(i);
    Row& row = table.rows.emplace_back(modes[i] == "LEAF", modes[i] == "BRANCH_EQ");
    for (size_t side = 0; side < 2 && !row.is_leaf; ++side)
      row.children[side] = places.at({trees[i], children[side].at(i)});
  }
  const Shape voters = list(node, votes_of(node) + "treeids");
  const Shape leaves = list(node, votes_of(node) + "nodeids");
  for (size_t i = 0; i < voters.size(); ++i) table.leaf_of_vote.push_back(places.at({voters[i], leaves.at(i)}));
  return table;
}

Table read_newer_form(const Node& node) {
  const std::vector<double> modes = numbers_named(node, "nodes_modes");
  const std::vector<double> members = numbers_named(node, "membership_values");
  const Shape roots = list(node, "tree_roots");
  Table table = {.roots = {roots.begin(), roots.end()}, .node_rows = modes.size()};
  table.rows.resize(modes.size() + list(node, "leaf_targetids").size());
  int64_t member = 0;
  for (size_t i = 0; i < modes.size(); ++i) {
    Row& row = table.rows[i] = {false, modes[i] == std::to_underlying(SplitMode::kEq)};
    for (bool goes_on = modes[i] == std::to_underlying(SplitMode::kMember); goes_on; ++member) {
      row.members.push_back(member);
      goes_on = !std::isnan(members.at(member));
    }
  }
  for (size_t side = 0; side < 2; ++side) {
    const Shape ids = list(node, side_list(side, "nodeids"));
    const Shape is_leaf = list(node, side_list(side, "leafs"));
    for (size_t i = 0; i < modes.size(); ++i)
      table.rows[i].children[side] = ids.at(i) + (is_leaf.at(i) != 0 ? modes.size() : 0);
  }
  return table;
}

Table read_table(const Node& node) { return is_newer_form(node) ? read_newer_form(node) : read_older_form(node); }

class Pruner {
 public:
  Pruner(Node& node, std::span<const Key> kept) : node_(node), table_(read_table(node)), kept_(kept) {}

  bool run() && {
    for (const size_t root : table_.roots) {
      const std::optional<size_t> top = stand_in(root, 0);
      if (!top) continue;
      // A root of the newer form has to be a test.
      const bool needs_test = is_newer_form(node_) && table_.rows[*top].is_leaf;
      if (needs_test) table_.rows[root].children = {*top, *top};
      roots_.push_back(std::ssize(rows_));
      enter(needs_test ? root : *top);
    }
    if (roots_.empty()) return false;
    select("nodes_", rows_, table_.node_rows);
    is_newer_form(node_) ? link_newer_form() : link_older_form();
    std::erase_if(node_.attributes, [](const Attribute& one) { return one.name.starts_with("nodes_hitrates"); });
    // No list is left as long as it was because it has an unknown name.
    return std::ranges::all_of(node_.attributes, [&](const Attribute& one) {
      return !is_linked(node_, one.name) || rewritten_.contains(one.name);
    });
  }

 private:
  bool is_kept(size_t part) const { return std::ranges::binary_search(kept_, part); }

  /// What takes the place of a row. It links those that stay with each other.
  std::optional<size_t> stand_in(size_t place, int depth) {
    constexpr int kDeepest = 2000;
    if (depth > kDeepest) throw std::out_of_range("a cycle");
    if (const auto known = stand_ins_.find(place); known != stand_ins_.end()) return known->second;
    Row& row = table_.rows.at(place);
    if (row.is_leaf) return is_kept(place) ? std::optional(place) : std::nullopt;
    const auto if_false = stand_in(row.children[1], depth + 1);
    if (row.is_equality && !is_kept(place)) return stand_ins_[place] = if_false;
    const auto if_true = stand_in(row.children[0], depth + 1);
    if (!if_true || !if_false) return stand_ins_[place] = if_true ? if_true : if_false;
    row.children = {*if_true, *if_false};
    return stand_ins_[place] = place;
  }

  /// Gives the row and those below it their new places.
  void enter(size_t place) {
    Shape& rows = place < table_.node_rows ? rows_ : leaves_;
    if (!new_places_.emplace(place, std::ssize(rows)).second) return;
    rows.push_back(static_cast<int64_t>(place < table_.node_rows ? place : place - table_.node_rows));
    if (table_.rows[place].is_leaf) return;
    for (const size_t child : table_.rows[place].children) enter(child);
  }

  /// Takes these rows of each list whose name starts so.
  void select(std::string_view prefix, const Shape& rows, size_t length) {
    for (Attribute& attribute : node_.attributes) {
      if (!attribute.name.starts_with(prefix)) continue;
      const auto taken = [&]<typename Item>(const std::vector<Item>& items) {
        std::vector<Item> result;
        if (!items.empty() && items.size() != length) throw std::out_of_range("a list of another length");
        for (const int64_t row : items.empty() ? Shape{} : rows) result.push_back(items.at(row));
        rewritten_.insert(attribute.name);
        return result;
      };
      AttributeValue& value = attribute.value;
      if (auto* integers = std::get_if<Shape>(&value)) *integers = taken(*integers);
      if (auto* numbers = std::get_if<std::vector<double>>(&value)) *numbers = taken(*numbers);
      if (auto* words = std::get_if<Names>(&value)) *words = taken(*words);
      if (auto* tensor = std::get_if<Tensor>(&value)) {
        const std::vector<uint64_t> bits = taken(tensor->bits());
        *tensor = Tensor::of_bits(tensor->dtype, {std::ssize(bits)}, bits);
      }
    }
  }

  void set(const std::string& name, const Shape& integers) {
    for (Attribute& attribute : node_.attributes) {
      if (attribute.name == name) attribute.value = integers;
    }
    rewritten_.insert(name);
  }

  void link_older_form() {
    const auto tree_of = [&](int64_t row) { return std::ranges::upper_bound(roots_, row) - roots_.begin() - 1; };
    std::map<std::string, Shape> lists;
    const auto add_place = [&](const std::string& prefix, int64_t row) {
      lists[prefix + "treeids"].push_back(tree_of(row));
      lists[prefix + "nodeids"].push_back(row - roots_[tree_of(row)]);
    };
    for (int64_t i = 0; i < std::ssize(rows_); ++i) {
      add_place("nodes_", i);
      const Row& row = table_.rows[rows_[i]];
      for (size_t side = 0; side < 2; ++side) {
        lists[side_list(side, "nodeids")].push_back(
            row.is_leaf ? 0 : new_places_.at(row.children[side]) - roots_[tree_of(i)]);
      }
    }
    Shape votes;
    for (int64_t vote = 0; vote < std::ssize(table_.leaf_of_vote); ++vote) {
      if (new_places_.contains(table_.leaf_of_vote[vote])) votes.push_back(vote);
    }
    const auto leaf_of = [&](int64_t vote) { return new_places_.at(table_.leaf_of_vote[vote]); };
    std::ranges::stable_sort(votes, {}, leaf_of);
    for (const int64_t vote : votes) add_place(votes_of(node_), leaf_of(vote));
    select(votes_of(node_), votes, table_.leaf_of_vote.size());
    for (const auto& [name, integers] : lists) set(name, integers);
  }

  void link_newer_form() {
    select("leaf_", leaves_, table_.rows.size() - table_.node_rows);
    std::map<std::string, Shape> lists = {{"tree_roots", roots_}};
    Shape members;
    for (const int64_t place : rows_) {
      const Row& row = table_.rows[place];
      for (size_t side = 0; side < 2; ++side) {
        lists[side_list(side, "nodeids")].push_back(new_places_.at(row.children[side]));
        lists[side_list(side, "leafs")].push_back(table_.rows[row.children[side]].is_leaf ? 1 : 0);
      }
      for (const int64_t member : row.members) {
        if (member == row.members.back() || is_kept(table_.rows.size() + member)) members.push_back(member);
      }
    }
    select("membership_", members, numbers_named(node_, "membership_values").size());
    if (members.empty())
      std::erase_if(node_.attributes, [](const Attribute& one) { return one.name == "membership_values"; });
    for (const auto& [name, integers] : lists) set(name, integers);
  }

  Node& node_;
  Table table_;
  std::span<const Key> kept_;
  std::map<size_t, std::optional<size_t>> stand_ins_;
  std::map<size_t, int64_t> new_places_;
  Shape rows_;    // The old places of the new rows.
  Shape leaves_;  // The same for the newer form's leaves.
  Shape roots_;
  std::set<std::string> rewritten_;
};

}  // namespace

std::vector<Key> parts_of_forest(const Node& node) try {
  const Table table = read_table(node);
  std::vector<Key> parts;
  for (size_t i = 0; i < table.rows.size(); ++i) {
    const Row& row = table.rows[i];
    if (row.is_leaf || row.is_equality) parts.push_back(i);
    for (size_t j = 0; j + 1 < row.members.size(); ++j) parts.push_back(table.rows.size() + row.members[j]);
  }
  std::ranges::sort(parts);
  return parts;
} catch (const std::out_of_range&) {
  return {};
}

bool prune_forest(Node& node, std::span<const Key> kept) try {
  return Pruner(node, kept).run();
} catch (const std::out_of_range&) {
  return false;
}

}  // namespace biopsy::onnx_io
