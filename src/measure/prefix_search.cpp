#include "measure/prefix_search.h"

#include <algorithm>

#include "base/text.h"

namespace biopsy {
namespace {

/// More than the longest patterns that runtimes fuse in one step, attention aside.
constexpr size_t kLargestGroup = 32;
/// Each costs a bisection. A model that has drifted past the tolerance this often is taken to do nothing else.
constexpr int kMostRestarts = 16;

class PrefixSearch {
 public:
  PrefixSearch(const Dataflow& flow, const Recording& recorded, const Comparison& comparison)
      : flow_(flow),
        recorded_(recorded),
        comparison_(comparison),
        order_(running_order(flow)),
        tolerance_(comparison.tolerance_for(flow.graph())) {
    std::erase_if(order_, [&](NodeId node) { return only_prepares_constants(flow, node); });
  }

  PrefixFinding run() const {
    PrefixFinding finding;
    size_t start = 0;
    for (int restart = 0; restart < kMostRestarts && start < order_.size(); ++restart) {
      Prefix right = {.end = start};
      Prefix wrong = try_range(start, order_.size());
      if (!wrong.is_sought) break;
      while (wrong.end - right.end > 1) {
        Prefix middle = try_range(start, (right.end + wrong.end) / 2);
        Prefix& bound = middle.is_sought ? wrong : right;
        bound = std::move(middle);
      }
      if (comparison_.seeks_failure || !only_passes_on(right, wrong)) return {.culprit = order_[right.end]};
      finding.drifts = true;
      start = wrong.end;
    }
    return finding;
  }

 private:
  struct Prefix {
    size_t end = 0;
    bool is_sought = false;
    Recording outputs;
  };

  Prefix try_range(size_t start, size_t end) const {
    if (comparison_.progress) comparison_.progress({"searching prefixes", count_of(end - start, "node")});
    const Graph part = cut_part(flow_, {order_.data() + start, order_.data() + end});
    PartResult result = try_part(part, recorded_, tolerance_, comparison_);
    return {end, comparison_.is_sought(result.failure, result.deviation), std::move(result.outputs)};
  }

  /// Whether the one node that `wrong` has more than `right` does what the reference does with the same operands.
  bool only_passes_on(const Prefix& right, const Prefix& wrong) const {
    const NodeId node = order_[right.end];
    Recording operands = right.outputs;
    operands.insert(recorded_.begin(), recorded_.end());
    const Graph piece = cut_part(flow_, {node});
    const RunResult expected =
        run_graph(comparison_.reference, piece, operands, {.timeout_seconds = comparison_.timeout_seconds});
    if (expected.failure) return false;
    const std::vector<ValueId> results = used_results(flow_, node);
    const Recording due = outputs_by_key(piece, expected.outputs);
    // The node's results have to be what is wrong: one that spoils another value has not passed anything on.
    return is_wrong(worst_deviation(flow_, results, wrong.outputs, recorded_, tolerance_)) &&
           !is_wrong(worst_deviation(flow_, results, wrong.outputs, due, comparison_.tolerance_for(piece)));
  }

  const Dataflow& flow_;
  const Recording& recorded_;
  const Comparison& comparison_;
  std::vector<NodeId> order_;
  Tolerance tolerance_;
};

/// The node, then those that it depends on, the nearest first. Those that prepare constants come with any cut.
std::vector<NodeId> nearest_ancestors(const Dataflow& flow, NodeId node) {
  std::vector<NodeId> nodes = {node};
  for (size_t next = 0; next < nodes.size(); ++next) {
    for (const ValueId value : flow.reads(nodes[next])) {
      const NodeId producer = flow.producer(value);
      if (producer == kNone || flow.stage(value) == Stage::kConstant || std::ranges::contains(nodes, producer))
        continue;
      if (nodes.size() < kLargestGroup) nodes.push_back(producer);
    }
  }
  return nodes;
}

}  // namespace

PrefixFinding search_prefixes(const Dataflow& flow, const Recording& recorded, const Comparison& comparison) {
  if (!comparison.seeks_failure && has_random_node(flow)) return {};
  return PrefixSearch(flow, recorded, comparison).run();
}

std::vector<NodeId> smallest_group(const Dataflow& flow, NodeId culprit, const Recording& recorded,
                                   const Comparison& comparison) {
  const auto goes_wrong = [&](const std::vector<NodeId>& nodes) {
    const Graph part = cut_part(flow, nodes);
    const PartResult result = try_part(part, recorded, comparison.tolerance_for(part), comparison);
    return comparison.is_sought(result.failure, result.deviation);
  };
  const std::vector<NodeId> ancestors = nearest_ancestors(flow, culprit);
  std::vector<NodeId> group = {culprit};
  while (!goes_wrong(group)) {
    if (group.size() == ancestors.size()) return {};
    group.assign(ancestors.data(), ancestors.data() + std::min(2 * group.size(), ancestors.size()));
  }
  for (size_t i = group.size() - 1; i > 0; --i) {
    std::vector<NodeId> fewer = group;
    std::erase(fewer, group[i]);
    if (goes_wrong(fewer)) group = std::move(fewer);
  }
  return group;
}

}  // namespace biopsy
