#include "measure/drift.h"

#include "find/prefix_search.h"
#include "measure/locate.h"
#include "oracle/outputs.h"

namespace biopsy {
namespace {

/// Correct float32 kernels hardly drift by being fused, so a difference that exposing values cures is a bug there.
bool is_plain_fusion_bug(Checker& checker, const Question& sought, const Dataflow& flow) {
  const Case& whole = sought.subject;
  // Of the tolerance. Drift that exposing values has only nudged back inside it stays well above this.
  constexpr double kCuredShare = 0.1;
  const Arithmetic arithmetic = arithmetic_for(sought, flow);
  if (arithmetic.is_quantized() || arithmetic.device.is_reduced() || arithmetic.floats != Arithmetic::Floats::kSingle)
    return false;
  Recorder on_runner = checker.recorder();
  on_runner.runner = whole.runner;
  const auto [exposed, failure] = record(whole.graph, whole.inputs(), on_runner, Wanted::kExposedOutputs);
  if (failure) return false;
  const Judgement seen = checker.judge_outputs(sought, {.outputs = output_arrays(whole.graph, exposed)});
  return seen.verdict == Verdict::kPass && seen.tolerance_used < kCuredShare;
}

}  // namespace

DriftFinding look_for_drift(Checker& checker, const Question& open, const Dataflow& flow) {
  const Case& whole = open.subject;
  checker.set_stage("telling a bug from drift");
  const Question sought = open.for_mismatch();
  if (is_plain_fusion_bug(checker, sought, flow)) return {};
  const PrefixFinding prefix = search_prefixes(checker, sought, flow);
  if (prefix.culprit != kNone) return {.suspects = {whole.graph.nodes[prefix.culprit].key}};
  if (!prefix.drifts) return {};
  const Located located = locate(checker, RecordedModel(checker, open), open, Located::Whole::kAgrees);
  if (located.out_of_budget) throw OutOfBudget();
  if (!located.location.first) return {.drifts = true};
  const CompareReport::Node& first = located.location.nodes[*located.location.first];
  DriftFinding finding;
  for (const NodeId id : whole.graph.main().nodes) {
    const Node& node = whole.graph.nodes[id];
    if (first.region == whole.graph.main().index && node.index == first.index) finding.suspects.push_back(node.key);
  }
  return finding;
}

}  // namespace biopsy
