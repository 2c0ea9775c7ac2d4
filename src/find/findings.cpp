#include "find/findings.h"

#include <algorithm>

#include "oracle/outputs.h"

namespace biopsy {

Passes judged_by(const Question& question, const Judgement& seen) {
  const Graph& graph = question.subject.graph;
  const bool is_compared = seen.reference_ran || std::holds_alternative<ExpectedOutputs>(question.oracle);
  if (!seen.is_same() && !is_compared && !question.subject.runner.is_command()) return {};
  Passes judged = {.is_past_precision = is_past_precision(question, seen)};
  const Dataflow flow(graph);
  std::vector<ValueId> pending = graph.main().outputs;
  std::erase_if(pending, [&](ValueId id) { return std::ranges::contains(seen.unjudged, graph.values[id].key); });
  for (const ValueId id : pending) judged.outputs.insert(graph.values[id].key);
  while (!pending.empty()) {
    const NodeId id = flow.producer(pending.back());
    pending.pop_back();
    if (id == kNone || !judged.nodes.insert(graph.nodes[id].key).second) continue;
    pending.append_range(flow.reads(id));
    for (const Binding& binding : flow.facts(id).bindings) pending.append_range(graph.regions[binding.region].outputs);
    std::erase(pending, kNone);
  }
  return judged;
}

bool Findings::add(Answer answer, std::optional<size_t> sample) {
  if (auto* fails = std::get_if<Fails>(&answer)) {
    fails_ = std::move(*fails);
    answer = judged_by(fails_->question, fails_->judgement);
  }
  if (auto* unknown = std::get_if<Unknown>(&answer)) {
    if (!unknown_) unknown_ = std::move(*unknown);
    return has_failure();
  }
  auto& [nodes, outputs, notes, hint, is_far_off, witnessed, high_cost] = std::get<Passes>(answer);
  if (is_far_off && !sample_past_precision_) sample_past_precision_ = sample;
  if (sample && (!nodes.empty() || !outputs.empty())) judged_samples_.insert(*sample);
  judged_.nodes.merge(nodes);
  judged_.outputs.merge(outputs);
  for (const auto& [node, trust] : witnessed) judged_.witnessed[node] = std::max(judged_.witnessed[node], trust);
  for (std::string& note : notes) {
    if (!std::ranges::contains(judged_.notes, note)) judged_.notes.push_back(std::move(note));
  }
  if (!judged_.high_cost) judged_.high_cost = high_cost;
  if (!judged_.hint) judged_.hint = std::move(hint);
  return has_failure();
}

Answer Findings::answer() const {
  if (fails_) return *fails_;
  if (unknown_) return *unknown_;
  if (!judged_samples_.empty()) return judged_;
  return Unknown{
      "It cannot be told whether the outputs are right, since none could be compared. Name a runner to hold "
      "them against with --reference, or judge its parts with `biopsy compare --locate`."};
}

Coverage Findings::coverage(size_t samples) const {
  Coverage coverage = {.nodes = model_.node_count(),
                       .outputs = model_.main().outputs.size(),
                       .samples = samples,
                       .samples_judged = judged_samples_.size()};
  std::map<std::string, size_t> unwitnessed;
  for (const Node& node : model_.nodes) {
    if (model_.is_constant(node)) continue;
    if (judged_.nodes.contains(node.key)) ++coverage.nodes_judged;
    const auto heard = judged_.witnessed.find(node.key);
    if (heard == judged_.witnessed.end()) continue;
    if (heard->second >= Trust::kVetted) ++coverage.nodes_witnessed;
    if (heard->second == Trust::kNone && node.callee == kNone && !fails_) ++unwitnessed[model_.op_of(node)];
  }
  for (const auto& [op, count] : unwitnessed) coverage.unwitnessed.push_back({op, count});
  const std::vector<bool> is_random = find_random_values(Dataflow(model_));
  size_t random = 0;
  for (const ValueId id : model_.main().outputs) {
    const bool is_judged = judged_.outputs.contains(model_.values[id].key);
    coverage.outputs_judged += is_judged ? 1 : 0;
    random += !is_judged && is_random[id] ? 1 : 0;
  }
  const auto add_gap = [&](const char* reason, size_t count) {
    if (count > 0) coverage.unjudged.push_back({reason, count});
  };
  add_gap("nodes that reach no compared output and were not judged alone", coverage.nodes - coverage.nodes_judged);
  add_gap("outputs that a random operator feeds", random);
  add_gap("outputs that could not be compared", coverage.outputs - coverage.outputs_judged - random);
  add_gap(fails_ ? "samples after the failure" : "samples on which nothing was compared",
          samples - coverage.samples_judged);
  return coverage;
}

}  // namespace biopsy
