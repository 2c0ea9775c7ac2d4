#include "find/prefix_search.h"

#include <algorithm>

#include "search/minimize.h"

namespace biopsy {
namespace {

/// More than the longest patterns that runtimes fuse in one step, attention aside.
constexpr size_t kLargestGroup = 32;
/// Each costs a bisection. A model that has drifted past the tolerance this often is taken to do nothing else.
constexpr int kMostRestarts = 16;

bool shows(Checker& checker, const Question& question) {
  const Case& part = question.subject;
  return part.is_fed() && !part.graph.main().outputs.empty() && checker.ask(question).is_same();
}

class PrefixSearch {
 public:
  PrefixSearch(Checker& checker, const Question& sought, const Dataflow& flow)
      : checker_(checker),
        sought_(sought),
        whole_(sought.subject),
        flow_(flow),
        order_(running_order(flow)),
        arithmetic_(arithmetic_of(flow)) {
    std::erase_if(order_, [&](NodeId node) { return only_prepares_constants(flow, node); });
  }

  PrefixFinding run() const {
    PrefixFinding finding;
    size_t start = 0;
    const auto is_wrong_up_to = [&](size_t end) { return shows(checker_, range(start, end)); };
    for (int restart = 0; restart < kMostRestarts; ++restart) {
      if (start == order_.size() || !is_wrong_up_to(order_.size())) break;
      const size_t end = bisect(start, order_.size(), is_wrong_up_to);
      if (!sought_.seeks(Failure::Kind::kMismatch) || !only_passes_on(start, end) ||
          is_far_off_with_neighbours(order_[end - 1])) {
        return {.culprit = order_[end - 1]};
      }
      finding.drifts = true;
      start = end;
    }
    return finding;
  }

 private:
  /// It is allowed as much as the whole.
  Question range(size_t start, size_t end) const {
    Question question = sought_.about(cut_part(whole_, flow_, {order_.data() + start, order_.data() + end}));
    if (Reference* reference = question.reference()) reference->closeness.arithmetic = arithmetic_;
    return question;
  }

  struct Results {
    Recording actual;
    std::vector<Key> wrong;
  };

  Results results_of(size_t start, size_t end) const {
    const Question part = range(start, end);
    const Judgement seen = checker_.ask_afresh(part);
    Results results = {.wrong = seen.wrong_values};
    for (const ComparedOutput& output : seen.outputs)
      results.actual[part.subject.graph.values[output.value].key] = output.actual;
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
    piece.stale = true;
    for (auto& [key, operand] : results_of(start, end - 1).actual) piece.values[key] = std::move(operand);
    const Outcome actual = {.outputs = output_arrays(piece.graph, with_node.actual)};
    return checker_.judge_outputs(sought_.about(piece), actual).verdict == Verdict::kPass;
  }

  /// An error may be slight where it is made, and show only in the next node, as a dropped epsilon does in a logarithm.
  /// So few nodes add up no drift.
  bool is_far_off_with_neighbours(NodeId node) const {
    constexpr size_t kFew = 3;
    constexpr double kFar = 10;
    Question group = sought_.about(cut_part(whole_, flow_, nearest_ancestors(flow_, node, kFew)));
    group.sought.margin *= kFar;
    return !precision_of(group).is_reduced() && !arithmetic_.is_quantized() && shows(checker_, group);
  }

  Checker& checker_;
  const Question& sought_;
  const Case& whole_;
  const Dataflow& flow_;
  std::vector<NodeId> order_;
  Arithmetic arithmetic_;
};

}  // namespace

PrefixFinding search_prefixes(Checker& checker, const Question& sought, const Dataflow& flow) {
  checker.set_stage("searching prefixes");
  return PrefixSearch(checker, sought, flow).run();
}

std::vector<NodeId> smallest_group(Checker& checker, const Question& sought, const Dataflow& flow, NodeId culprit) {
  const auto goes_wrong_with = [&](std::vector<NodeId> others) {
    others.insert(others.begin(), culprit);
    return shows(checker, sought.about(cut_part(sought.subject, flow, others)));
  };
  if (goes_wrong_with({})) return {culprit};
  std::vector<NodeId> group = nearest_ancestors(flow, culprit, kLargestGroup);
  group.erase(group.begin());
  if (group.empty() || !goes_wrong_with(group)) return {};
  group = *minimize(group, goes_wrong_with);
  group.insert(group.begin(), culprit);
  return group;
}

}  // namespace biopsy
