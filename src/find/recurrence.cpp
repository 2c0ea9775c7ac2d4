#include "find/recurrence.h"

#include <algorithm>
#include <map>

#include "graph/fingerprint.h"
#include "reduce/moves.h"

namespace biopsy {
namespace {

/// kNone for an operand that no node of the main region computes.
NodeId producer_of(const Dataflow& flow, NodeId reader, size_t operand) {
  const ValueId value = flow.graph().nodes[reader].input(operand);
  const NodeId producer = value == kNone ? kNone : flow.producer(value);
  return producer == kNone || flow.graph().is_constant(flow.graph().nodes[producer]) ? kNone : producer;
}

/// Such a failure is taken not to depend on numbers.
bool comes_before_any_run(const Case& subject, const Judgement& seen) {
  return subject.runner.is_command() ? !subject.runner.command.contains("{inputs}") : seen.failure->phase == "load";
}

}  // namespace

std::string variant_of(const Graph& graph, const Node& node) {
  std::set<std::string> choices;
  for (const Attribute& attribute : node.attributes) {
    if (const auto* word = std::get_if<std::string>(&attribute.value)) choices.insert(attribute.name + "=" + *word);
    const auto* number = std::get_if<int64_t>(&attribute.value);
    // 0 is mostly the default, and from 2 on it is rather a size.
    if (number != nullptr && *number != 0)
      choices.insert(fmt::format("{}={}", attribute.name, std::clamp<int64_t>(*number, -1, 2)));
  }
  return fmt::format("{} {}", graph.op_of(node), choices);
}

Pattern Pattern::of(const Graph& reduced) {
  const Dataflow flow(reduced);
  std::vector<NodeId> all = flow.topological_order(kMainRegion);
  std::erase_if(all, [&](NodeId id) { return reduced.is_constant(reduced.nodes[id]); });
  if (all.empty()) return {};
  std::vector<NodeId> reached = {all.back()};
  Pattern pattern = {{{variant_of(reduced, reduced.nodes[all.back()])}}};
  for (size_t reader = 0; reader < reached.size(); ++reader) {
    for (size_t operand = 0; operand < reduced.nodes[reached[reader]].inputs.size(); ++operand) {
      const NodeId producer = producer_of(flow, reached[reader], operand);
      if (producer == kNone || std::ranges::contains(reached, producer)) continue;
      reached.push_back(producer);
      pattern.steps.push_back({variant_of(reduced, reduced.nodes[producer]), reader, operand});
    }
  }
  return reached.size() == all.size() ? pattern : Pattern{};
}

std::vector<std::vector<Key>> Pattern::places_in(const Dataflow& flow) const {
  const Graph& graph = flow.graph();
  std::vector<std::vector<Key>> places;
  for (const NodeId last : graph.main().nodes) {
    std::vector<NodeId> nodes;
    for (const Step& step : steps) {
      const NodeId node = nodes.empty() ? last : producer_of(flow, nodes[step.reader], step.operand);
      if (node == kNone || variant_of(graph, graph.nodes[node]) != step.op) break;
      nodes.push_back(node);
    }
    if (nodes.empty() || nodes.size() < steps.size()) continue;
    std::vector<Key>& keys = places.emplace_back();
    for (const NodeId id : nodes) keys.push_back(graph.nodes[id].key);
  }
  return places;
}

std::vector<std::vector<Key>> find_recurrences(Checker& checker, const Case& recorded, const Dataflow& flow,
                                               const Pattern& pattern, const Question& target,
                                               const std::string& remark, const std::set<Key>& known_culprits) {
  // Once two places of one structure fail before any data is read, the rest are taken to.
  constexpr int kEnoughAlike = 2;
  checker.set_stage("looking for the same failure elsewhere");
  std::map<uint64_t, int> rejected_by_structure;
  std::vector<std::vector<Key>> failing;
  for (std::vector<Key>& place : pattern.places_in(flow)) {
    if (known_culprits.contains(place[0])) continue;
    const std::optional<Case> alone = moves::keep_nodes(recorded, flow, place, target, checker.recorder().seed);
    if (!alone) continue;
    int& rejected = rejected_by_structure[structure_fingerprint(alone->graph)];
    if (rejected < kEnoughAlike) {
      const Judgement seen = checker.ask(target.about(*alone));
      if (!seen.is_same() || seen.remark != remark) continue;
      if (comes_before_any_run(*alone, seen)) ++rejected;
    }
    failing.push_back(std::move(place));
  }
  return failing;
}

}  // namespace biopsy
