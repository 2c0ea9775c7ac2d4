#include "find/effect.h"

#include <algorithm>

#include "find/parts.h"
#include "graph/cut.h"

namespace biopsy {

std::optional<bool> changes_outputs(Checker& checker, const RecordedModel& model, const Fails& part) {
  const auto& [of_whole, flow] = model.main();
  const Case& whole = of_whole.subject;
  const Judgement seen = checker.ask_afresh(part.question);
  Case right = whole.on(checker.recorder().runner);
  right.stale = true;
  Case wrong = right;
  std::vector<ValueId> changed;
  for (const ComparedOutput& output : seen.outputs) {
    if (output.difference.wrong == 0) continue;
    const Key key = part.question.subject.graph.values[output.value].key;
    const auto id =
        static_cast<ValueId>(std::ranges::find(whole.graph.values, key, &Value::key) - whole.graph.values.begin());
    if (flow.output_position(id) != kNone) return true;
    if (!whole.values.contains(key) || !have_one_shape(whole.values.at(key), output.actual)) return std::nullopt;
    right.values[key] = output.expected;
    wrong.values[key] = output.actual;
    changed.push_back(id);
  }
  if (changed.empty()) return std::nullopt;
  Selection rest = {.nodes = nearest_descendants(flow, changed, SIZE_MAX), .outputs = whole.graph.main().outputs};
  std::erase_if(rest.nodes, [&](NodeId id) { return std::ranges::contains(part.nodes, whole.graph.nodes[id].key); });
  std::erase_if(*rest.outputs, [&](ValueId id) { return !std::ranges::contains(rest.nodes, flow.producer(id)); });
  if (rest.outputs->empty()) return false;
  add_helpers(flow, rest, [&](ValueId id) { return flow.stage(id) == Stage::kConstant; });
  const Graph graph = cut(flow, rest);
  if (!right.with(graph).is_fed()) return std::nullopt;

  Question of_rest = of_whole.about(right.with(graph));
  of_rest.reference()->side = right.runner;
  const Outcome actual = checker.executor().run(wrong.with(graph), {.timeout_seconds = of_rest.timeout.seconds});
  const Judgement after = checker.judge_outputs(of_rest, actual);
  if (!after.reference_ran || (!after.failure && !after.unjudged.empty())) return std::nullopt;
  // The tolerance of a whole quantised graph is too wide to say that nothing changed.
  const bool any_change_counts = arithmetic_of(flow).is_quantized();
  return after.failure || (any_change_counts && after.tolerance_used > 0);
}

std::string effect_on_outputs(bool changes_them) {
  return changes_them
             ? "The error changes the outputs of the model in which it was found."
             : "The error does not change the outputs of the model in which it was found, on the inputs tried.";
}

}  // namespace biopsy
