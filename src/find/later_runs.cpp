#include "find/later_runs.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "data/state.h"

namespace biopsy {
namespace {

/// The samples as one case, up to and including this run.
Case up_to_run(std::span<const Case> samples, size_t run) {
  Case subject = samples[std::min(run, samples.size() - 1)];
  for (const Case& sample : samples.first(run)) subject.earlier.push_back(sample.values);
  return subject;
}

}  // namespace

Answer find_in_later_runs(Checker& checker, const Question& open, std::span<const Case> samples,
                          std::span<const uint64_t> passed) {
  // A converter may fix the sizes and the ranges of the first run, by design.
  if (!open.subject.runner.converters.empty()) return Passes{};
  if (declares_state(Dataflow(samples[0].graph))) {
    return Passes{.notes = {"Later runs were not judged, since the model keeps state between them by design."}};
  }
  checker.set_stage("running it again");
  samples = samples.first(std::min(samples.size(), kMostSamplesInOrder));
  const Case all = up_to_run(samples, samples.size());
  const auto is_known_right = [&](size_t sample, const Arrays& outputs) {
    return sample < passed.size() && passed[sample] != 0 && passed[sample] == content_hash(outputs);
  };
  // With one later run, there is no need to find out which.
  std::optional<Outcome> outcome;
  if (samples.size() > 1 || (!passed.empty() && passed[0] != 0)) {
    const double seconds = open.timeout.seconds * static_cast<double>(samples.size() + 1);
    const Haste haste = is_worth_mapping(all.graph) ? Haste::kOfMemory : Haste::kNone;
    outcome = checker.executor().run(all, {.timeout_seconds = seconds, .haste = haste});
  }
  for (size_t run = 1; run <= samples.size(); ++run) {
    if (outcome && (run < outcome->earlier_outputs.size() || !outcome->failure)) {
      const size_t sample = std::min(run, samples.size() - 1);
      const Arrays& outputs = run < outcome->earlier_outputs.size() ? outcome->earlier_outputs[run] : outcome->outputs;
      if (is_known_right(sample, outputs)) {
        checker.count_check();
        continue;
      }
      checker.keep_cores_free();
      if (samples.size() > 1 && !checker.judge_outputs(open.about(samples[sample]), {.outputs = outputs}).is_same())
        continue;
    } else if (outcome && run > std::max<size_t>(outcome->earlier_outputs.size(), 1)) {
      break;  // The run that failed has been tried.
    }
    Question question = open.about(up_to_run(samples, run));
    question.timeout.seconds *= static_cast<double>(run + 1);  // The runs share it.
    if (Judgement seen = checker.ask(question); seen.is_same()) return Fails{std::move(question), std::move(seen)};
  }
  return right_in_a_row(samples.size() + 1);
}

Passes right_in_a_row(size_t runs) {
  return {.notes = {fmt::format("One loaded model is right on {} in a row.", count_of(runs, "run"))}};
}

NodeId first_wrong_node(Checker& checker, const Question& question) {
  const Graph& graph = question.subject.graph;
  Case exposed = question.subject;
  refresh(exposed, checker.recorder());
  exposed = exposed.with(with_values_exposed(exposed.graph));
  const std::vector<Key> wrong = checker.ask_afresh(question.about(exposed)).wrong_values;
  const auto is_wrong = [&](ValueId id) { return id != kNone && std::ranges::contains(wrong, graph.values[id].key); };
  const Dataflow flow(graph);
  for (const NodeId id : flow.topological_order(kMainRegion)) {
    if (std::ranges::any_of(graph.nodes[id].outputs, is_wrong)) return id;
  }
  return kNone;
}

}  // namespace biopsy
