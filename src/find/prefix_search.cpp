#include "find/prefix_search.h"

#include <algorithm>

#include "base/bisect.h"

namespace biopsy {
namespace {

/// More than the longest patterns that runtimes fuse in one step, attention aside.
constexpr size_t kLargestGroup = 32;
/// Each costs a bisection. A model that has drifted past the tolerance this often is taken to do nothing else.
constexpr int kMostRestarts = 16;

bool shows(Checker& checker, const Case& part, const Criterion& sought) {
  return part.is_fed() && !part.graph.main().outputs.empty() && checker.check(part, sought).is_same();
}

class PrefixSearch {
 public:
  PrefixSearch(Checker& checker, const Case& whole, const Dataflow& flow, const Criterion& sought)
      : checker_(checker),
        whole_(whole),
        flow_(flow),
        order_(running_order(flow)),
        of_node_(sought),
        of_prefix_(sought) {
    std::erase_if(order_, [&](NodeId node) { return only_prepares_constants(flow, node); });
    of_prefix_.arithmetic = arithmetic_of(flow);
    of_node_.trusts_recording = false;
    of_node_.skips_missing = true;
  }

  PrefixFinding run() const {
    PrefixFinding finding;
    size_t start = 0;
    const auto is_wrong_up_to = [&](size_t end) { return shows(checker_, range(start, end), of_prefix_); };
    for (int restart = 0; restart < kMostRestarts; ++restart) {
      if (start == order_.size() || !is_wrong_up_to(order_.size())) break;
      const size_t end = bisect(start, order_.size(), is_wrong_up_to);
      if (!of_prefix_.seeks(Failure::Kind::kMismatch) || !only_passes_on(start, end)) {
        return {.culprit = order_[end - 1]};
      }
      finding.drifts = true;
      start = end;
    }
    return finding;
  }

 private:
  Case range(size_t start, size_t end) const {
    return cut_part(whole_, flow_, {order_.data() + start, order_.data() + end});
  }

  struct Results {
    Recording actual;
    std::vector<Key> wrong;
  };

  Results results_of(size_t start, size_t end) const {
    const Case part = range(start, end);
    const Judgement seen = checker_.examine(part, of_prefix_);
    Results results = {.wrong = seen.wrong_values};
    for (const ComparedOutput& output : seen.outputs)
      results.actual[part.graph.values[output.value].key] = output.actual;
    return results;
  }

  /// Whether the last node of the range does what the reference does with the same operands.
  bool only_passes_on(size_t start, size_t end) const {
    if (end - start == 1) return false;
    const NodeId node = order_[end - 1];
    const Results with_node = results_of(start, end);
    // The node's results have to be what is wrong: one that spoils another value has not passed anything on.
    const auto is_wrong = [&](ValueId id) {
      return std::ranges::contains(with_node.wrong, whole_.graph.values[id].key);
    };
    if (std::ranges::none_of(used_results(flow_, node), is_wrong)) return false;
    Case piece = cut_part(whole_, flow_, {node});
    for (auto& [key, operand] : results_of(start, end - 1).actual) piece.values[key] = std::move(operand);
    const Outcome actual = {.outputs = output_arrays(piece.graph, with_node.actual)};
    return checker_.weigh(piece, of_node_, actual).verdict == Verdict::kPass;
  }

  Checker& checker_;
  const Case& whole_;
  const Dataflow& flow_;
  std::vector<NodeId> order_;
  Criterion of_node_;
  Criterion of_prefix_;
};

}  // namespace

PrefixFinding search_prefixes(Checker& checker, const Case& whole, const Dataflow& flow, const Criterion& sought) {
  if (sought.seeks(Failure::Kind::kMismatch) && has_random_node(flow)) return {};
  checker.set_stage("searching prefixes");
  return PrefixSearch(checker, whole, flow, sought).run();
}

std::vector<NodeId> smallest_group(Checker& checker, const Case& whole, const Dataflow& flow, NodeId culprit,
                                   const Criterion& sought) {
  const auto goes_wrong = [&](const std::vector<NodeId>& nodes) {
    return shows(checker, cut_part(whole, flow, nodes), sought);
  };
  const std::vector<NodeId> ancestors = nearest_ancestors(flow, culprit, kLargestGroup);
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
