// Puts each node to the witnesses, the most trusted first, until one has settled it.
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "find/hearing.h"
#include "find/part_kinds.h"
#include "find/wrong_part.h"
#include "graph/print.h"
#include "oracle/outputs.h"

namespace biopsy {
namespace {

using Scope = RecordedModel::Region;
using Result = Surveyed::Result;

std::vector<Part> nodes_up_to(const Dataflow& flow, std::optional<Key> last) {
  std::vector<Part> parts = single_nodes(flow);
  const auto found = std::ranges::find(flow.graph().nodes, last, &Node::key);
  if (found == flow.graph().nodes.end()) return parts;
  const auto node = static_cast<NodeId>(found - flow.graph().nodes.begin());
  const std::vector<NodeId> ancestors = nearest_ancestors(flow, node, SIZE_MAX);
  const std::set<NodeId> wanted(ancestors.begin(), ancestors.end());
  std::erase_if(parts, [&](const Part& part) { return !wanted.contains(part.nodes[0]); });
  return parts;
}

class NodeFinder {
 public:
  NodeFinder(Checker& checker, const RecordedModel& model, std::optional<Key> last)
      : checker_(checker), model_(model), witnesses_(*model.witnesses), last_(last) {}

  Answer run() && {
    // A branch or a loop is wrong if a node inside it is, and that is the better one to name.
    for (const bool has_regions : {false, true}) {
      for (const Scope& region : model_.regions) {
        std::vector<Part> parts = nodes_up_to(region.flow, &region == &model_.main() ? last_ : std::nullopt);
        std::erase_if(
            parts, [&](const Part& part) { return region.flow.facts(part.nodes[0]).bindings.empty() == has_regions; });
        if (has_regions && checker_.executor().is_large(region.flow.graph())) continue;
        if (std::optional<Fails> fails = put_to_witnesses(region, parts)) return std::move(*fails);
      }
    }
    for (const Scope& region : model_.regions) enter_the_rest(region.flow);
    add_notes();
    return std::move(passes_);
  }

 private:
  const Side& runner() const { return model_.main().question.subject.runner; }

  bool is_worth_asking(const Witness& witness, const Graph& graph, const Node& node) {
    const Trust trust = witness.trust_in(graph, node);
    if (trust == Trust::kNone || passes_.witnessed[node.key] >= Trust::kVetted) return false;
    if (witness.is_named()) return true;
    if (witness.side().to_string() == runner().to_string()) return false;
    // Where the specification leaves a result open, two runtimes that happen to agree prove nothing.
    return trust >= Trust::kVetted ||
           (!left_open_.contains(node.key) && !witnesses_.share_kernels(witness.side(), runner(), graph, &node));
  }

  std::optional<Fails> put_to_witnesses(const Scope& region, const std::vector<Part>& parts) {
    const Graph& graph = region.flow.graph();
    for (Witness& witness : witnesses_.all()) {
      const auto is_not_for_it = [&](const Part& part) {
        return !is_worth_asking(witness, graph, graph.nodes[part.nodes[0]]);
      };
      if (std::ranges::all_of(parts, is_not_for_it) || !witness.start()) continue;
      std::vector<Part> asked = parts;
      std::erase_if(asked, is_not_for_it);
      if (asked.empty()) continue;
      witness.was_asked = true;
      checker_.set_stage("asking " + witness.side().to_string());
      JudgedParts judged =
          judge_parts(checker_, model_, region, asked, *put_to(witness.side(), region.question).reference(),
                      [&](Fails& fails) { return is_verdict(fails); });
      if (judged.fails) return std::move(judged.fails);
      for (const auto& [part, result] : std::views::zip(asked, judged.results))
        enter(witness, region.flow, part.nodes[0], result);
    }
    return std::nullopt;
  }

  bool is_verdict(Fails& fails) {
    const Hearing hearing = hear(checker_, witnesses_, fails.question);
    const Trust trust = witnesses_.find(hearing.with_accuser[0])->trust_in(fails.question.subject.graph);
    // Where shapes differ, a single runtime's reference kernel is more often wrong than the runner.
    const bool is_of_shape = kind_of_mismatch(fails.judgement) == "shape" && trust == Trust::kVetted;
    if (hearing.is_verdict && !is_of_shape) return true;
    if (!passes_.hint) {
      passes_.hint = fails;
      passes_.notes.append_range(describe(hearing, checker_.executor(), runner()));
    }
    return false;
  }

  void enter(const Witness& witness, const Dataflow& flow, NodeId id, Result result) {
    const Graph& graph = flow.graph();
    const Node& node = graph.nodes[id];
    Trust trust = witness.trust_in(graph, node);
    if (result == Result::kLeftOut) {
      if (trust == Trust::kSpecified) left_open_.insert(node.key);
      return;
    }
    const auto shares_with = [&](const Side& side) {
      return witnesses_.share_kernels(witness.side(), side, graph, &node);
    };
    if (result != Result::kWrong && shares_with(runner())) return;
    passes_.nodes.insert(node.key);
    ++counts_[witness.side().to_string()];
    if (result == Result::kWrong) {
      trust = Trust::kHint;
    } else {
      std::vector<Side>& agreeing = agreeing_[node.key];
      if (!std::ranges::all_of(agreeing, shares_with)) trust = std::max(trust, Trust::kVetted);
      agreeing.push_back(witness.side());
    }
    credit(flow, id, trust);
  }

  /// What prepares its constants has run with it.
  void credit(const Dataflow& flow, NodeId id, Trust trust) {
    std::vector<NodeId> pending = {id};
    while (!pending.empty()) {
      const NodeId next = pending.back();
      pending.pop_back();
      Trust& best = passes_.witnessed[flow.graph().nodes[next].key];
      if (trust <= best) continue;
      best = trust;
      for (const ValueId value : flow.reads(next)) {
        if (flow.stage(value) == Stage::kConstant && flow.producer(value) != kNone)
          pending.push_back(flow.producer(value));
      }
    }
  }

  /// Those that have run, but cannot stand alone. A call is no operator: the nodes of its function are judged.
  void enter_the_rest(const Dataflow& flow) {
    if (last_) return;
    for (const NodeId id : running_order(flow)) {
      const Node& node = flow.graph().nodes[id];
      const bool is_judged_elsewhere = only_prepares_constants(flow, id) || node.callee != kNone;
      if (!is_judged_elsewhere && !flow.facts(id).glue && !used_results(flow, id).empty()) passes_.witnessed[node.key];
    }
    const auto has_not_run = [&](const Scope& region) { return region.question.subject.values.empty(); };
    for (const Scope& region : model_.regions | std::views::drop(1) | std::views::filter(has_not_run)) {
      for (const Node& node : region.flow.graph().nodes) {
        if (passes_.witnessed[node.key] == Trust::kNone) passes_.witnessed.erase(node.key);
      }
    }
  }

  void add_notes() {
    for (const auto& [name, count] : counts_) {
      passes_.notes.push_back(fmt::format("{} was asked about {} of the {}, each by itself{}.", name, count,
                                          count_of(model_.main().question.subject.graph.node_count(), "node"),
                                          passes_.hint ? "" : ", and shows no fault"));
    }
  }

  Checker& checker_;
  const RecordedModel& model_;
  Witnesses& witnesses_;
  std::optional<Key> last_;
  Passes passes_;
  std::set<Key> left_open_;
  std::map<Key, std::vector<Side>> agreeing_;  // With the runner.
  std::map<std::string, size_t> counts_;       // By witness.
};

/// For a reference that the user has chosen, and that is too slow for large cuts.
Answer find_against_reference(Checker& checker, const RecordedModel& model, std::optional<Key> last) {
  Reference reference = *model.main().question.reference();
  reference.exposes_values = false;
  checker.set_stage("asking " + reference.side.to_string());
  Passes passes;
  for (const Scope& region : model.regions) {
    std::vector<Part> parts = nodes_up_to(region.flow, &region == &model.main() ? last : std::nullopt);
    std::erase_if(parts, [&](const Part& part) { return !region.flow.facts(part.nodes[0]).bindings.empty(); });
    if (auto fails = first_wrong_part(checker, model, region, parts, reference, passes)) return *fails;
  }
  return passes;
}

}  // namespace

Answer find_in_nodes(Checker& checker, const RecordedModel& model) { return find_in_nodes_up_to(checker, model, {}); }

Answer find_in_nodes_up_to(Checker& checker, const RecordedModel& model, std::optional<Key> last) {
  const Question& question = model.main().question;
  if (model.witnesses == nullptr) return Passes{};
  Answer answer = Passes{};
  if (model.witnesses->is_reference_chosen() && is_interpreter(*question.other_side(), *question.subject.graph.format))
    answer = find_against_reference(checker, model, last);
  if (std::holds_alternative<Fails>(answer) || !model.witnesses->judge_nodes()) return answer;
  return NodeFinder(checker, model, last).run();
}

}  // namespace biopsy
