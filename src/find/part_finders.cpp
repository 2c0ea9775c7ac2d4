#include "find/part_finders.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "exec/variations.h"
#include "find/findings.h"
#include "find/part_kinds.h"
#include "find/wrong_part.h"
#include "graph/print.h"
#include "oracle/noise.h"
#include "oracle/operands.h"
#include "oracle/outputs.h"

namespace biopsy {
namespace {

using Scope = RecordedModel::Region;
using Rounding = Closeness::Rounding;

/// A failure, or else enters what has passed.
std::optional<Fails> ask_about_part(Checker& checker, Question question, Passes& passes) {
  if (!question.subject.is_fed() || question.subject.graph.main().outputs.empty()) return std::nullopt;
  Judgement seen = checker.ask(question);
  if (seen.is_same()) return Fails{std::move(question), std::move(seen)};
  Passes judged = judged_by(question, seen);
  passes.nodes.merge(judged.nodes);
  passes.outputs.merge(judged.outputs);
  return std::nullopt;
}

/// The nodes that are random, and the first ones whose results have other shapes in a perturbed run.
std::set<NodeId> unsteady_nodes(Checker& checker, const RecordedModel& model) {
  const auto& [question, flow] = model.main();
  const Case& whole = question.subject;
  const std::vector<bool> is_random = find_random_values(flow);
  const auto rests_on_chance = [&](ValueId id) {
    return is_random[id] || !std::ranges::contains(model.whole.unjudged, whole.graph.values[id].key);
  };
  const size_t runs = std::ranges::all_of(whole.graph.main().outputs, rests_on_chance) ? 0 : kPerturbedRuns;
  std::set<NodeId> nodes;
  for (const NodeId id : whole.graph.main().nodes) {
    if (draws_random_numbers(flow, id)) nodes.insert(id);
  }
  const Arithmetic arithmetic = arithmetic_for(question, flow);
  for (size_t run = 0; run < runs; ++run) {
    const Case variant = perturbed(whole, arithmetic.perturbation(), run, arithmetic.rounds_operands());
    const Recording values = record(variant.graph, variant.values, checker.recorder()).values;
    const auto varies = [&](ValueId id) {
      const Key key = id == kNone ? 0 : whole.graph.values[id].key;
      return values.contains(key) && whole.values.contains(key) &&
             !have_one_shape(values.at(key), whole.values.at(key));
    };
    for (const NodeId id : whole.graph.main().nodes) {
      if (std::ranges::any_of(whole.graph.nodes[id].outputs, varies) && std::ranges::none_of(flow.reads(id), varies)) {
        nodes.insert(id);
      }
    }
  }
  return nodes;
}

/// Whether the run of the whole that has passed already agrees with the recording too.
bool passes_against_recording(Checker& checker, const Judgement& whole, const Question& exposing) {
  if (whole.actual.empty() || whole.is_same()) return false;  // A journal keeps no outputs.
  const Arrays recorded = output_arrays(exposing.subject.graph, exposing.subject.values);
  return are_identical(whole.expected, recorded) || agrees_as_well(whole, recorded) ||
         checker.judge_outputs(exposing, {.outputs = whole.actual}).verdict == Verdict::kPass;
}

}  // namespace

RecordedModel::RecordedModel(Checker& checker, const Question& open, Judgement of_whole, Witnesses* heard)
    : whole(std::move(of_whole)), witnesses(heard) {
  if (witnesses != nullptr && witnesses->judge_nodes()) witnesses->warm_up();
  checker.set_stage("recording");
  const Case& sample = open.subject;
  Recorder recorder = checker.recorder();
  if (checker.executor().is_large(sample.graph)) {
    recorder.runner = hurried(recorder.runner, sample.graph, !arithmetic_of(Dataflow(sample.graph)).is_quantized());
  }
  Question of_part = open.about({}).for_mismatch();
  of_part.reference()->closeness.arithmetic.reset();
  for_each_view(view_main(sample.graph, sample.inputs(), recorder), recorder,
                [&](const RegionView& view, const Dataflow& /*flow*/) {
                  views.push_back(view);
                  regions.emplace_back(of_part.about({.graph = view.graph,
                                                      .values = view.values,
                                                      .runner = sample.runner,
                                                      .fully_recorded = !view.problem,
                                                      .recorded_by = checker.recorder().runner.identity()}));
                });
}

Answer find_around_unsteady_nodes(Checker& checker, const RecordedModel& model) {
  Passes passes;
  if (model.whole.unjudged.empty()) return passes;
  checker.set_stage("judging around unsteady nodes");
  const auto& [question, flow] = model.main();
  const std::set<NodeId> unsteady = unsteady_nodes(checker, model);
  std::vector<NodeId> others = running_order(flow);
  std::erase_if(others, [&](NodeId id) { return unsteady.contains(id); });
  if (others.empty() || unsteady.empty()) return passes;
  if (auto fails = ask_about_part(checker, question.about(cut_part(question.subject, flow, others)), passes))
    return *fails;
  passes.notes.push_back(fmt::format("It was judged in parts around {} with random results or unsteady shapes.",
                                     count_of(unsteady.size(), "node")));
  return passes;
}

Answer find_with_exact_operands(Checker& checker, const RecordedModel& model) {
  Passes passes;
  Reference exact = *model.main().question.reference();
  if (!precision_of(model.main().question).is_reduced() || exact.closeness.is_given()) return passes;
  checker.set_stage("judging nodes on exact operands");
  exact.exposes_values = false;
  exact.closeness.has_exact_operands = true;
  for (const Scope& region : model.regions) {
    const std::vector<Part> parts = nodes_with_plain_operands(region.flow, precision_of(region.question));
    if (auto fails = first_wrong_part(checker, model, region, parts, exact, passes)) return *fails;
  }
  if (!passes.nodes.empty()) {
    passes.notes.push_back(fmt::format("Each of {} is right by itself, on operands that the device holds exactly.",
                                       count_of(passes.nodes.size(), "node")));
  }
  return passes;
}

Answer find_in_quantized_groups(Checker& checker, const RecordedModel& model) {
  checker.set_stage("judging quantised groups");
  Reference of_group = *model.main().question.reference();
  // A device of reduced precision rounds before the end too.
  if (!of_group.closeness.is_given() && !precision_of(model.main().question).is_reduced())
    of_group.closeness.rounding = Rounding::kOnceAtTheEnd;
  Passes passes;
  size_t count = 0;
  for (const Scope& region : model.regions) {
    const auto& [question, flow] = region;
    if (!arithmetic_of(flow).is_quantized()) continue;
    const std::vector<Part> groups = quantized_groups(flow);
    count += groups.size();
    if (auto fails = first_wrong_part(checker, model, region, groups, of_group, passes)) return *fails;
    const Case floats = cut_part(question.subject, flow, float_nodes(flow, groups));
    if (auto fails = ask_about_part(checker, question.about(floats), passes)) return *fails;
  }
  if (count > 0)
    passes.notes.push_back(fmt::format("Each of {} is right by itself.", count_of(count, "quantised group")));
  return passes;
}

Answer find_in_rewrites(Checker& checker, const RecordedModel& model) {
  checker.set_stage("exposing values");
  Passes passes;
  size_t unrecorded = 0;
  for (const Scope& region : model.regions) {
    Question exposing = region.question;
    exposing.oracle = Reference{checker.recorder().runner, closeness_of(exposing), /*exposes_values=*/true};
    if (!exposing.subject.fully_recorded) ++unrecorded;
    if (!exposing.subject.fully_recorded || exposing.subject.graph.node_count() < 2) continue;
    if (&region == &model.main() && passes_against_recording(checker, model.whole, exposing)) continue;
    if (auto fails = ask_about_part(checker, exposing, passes)) return *fails;
  }
  if (unrecorded < model.regions.size()) passes.notes.emplace_back("Exposing every value changes no output.");
  if (unrecorded > 0) passes.notes.push_back(count_of(unrecorded, "region") + " could not be recorded in full.");
  return passes;
}

std::string name_of_node(const Fails& fails) {
  const Graph& graph = fails.question.subject.graph;
  return describe(graph, *std::ranges::find(graph.nodes, fails.nodes[0], &Node::key));
}

}  // namespace biopsy
