#include "find/part_finders.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "exec/variations.h"
#include "find/effect.h"
#include "find/findings.h"
#include "find/part_kinds.h"
#include "find/references.h"
#include "find/survey.h"
#include "graph/print.h"
#include "oracle/noise.h"
#include "oracle/operands.h"
#include "oracle/outputs.h"

namespace biopsy {
namespace {

using Scope = RecordedModel::Region;
using Rounding = Closeness::Rounding;

void keep_up_to(const Dataflow& flow, Key last, std::vector<Part>& parts) {
  const auto found = std::ranges::find(flow.graph().nodes, last, &Node::key);
  if (found == flow.graph().nodes.end()) return;
  const auto node = static_cast<NodeId>(found - flow.graph().nodes.begin());
  const std::vector<NodeId> ancestors = nearest_ancestors(flow, node, SIZE_MAX);
  const std::set<NodeId> wanted(ancestors.begin(), ancestors.end());
  std::erase_if(parts, [&](const Part& part) { return !wanted.contains(part.nodes[0]); });
}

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

/// A part that has gone wrong in a batch, if it does so alone.
std::optional<Fails> fails_alone(Checker& checker, const Question& question, const Dataflow& flow, const Part& part) {
  constexpr uint64_t kTries = 5;  // It has gone wrong once already, so it may be flaky.
  if (part.outputs.empty()) return std::nullopt;
  Fails fails = {question.about(case_of(question.subject, flow, part))};
  for (const NodeId id : part.nodes) fails.nodes.push_back(flow.graph().nodes[id].key);
  if (!fails.question.subject.is_fed()) return std::nullopt;
  for (uint64_t repeat = 0; repeat < (part.nodes.size() == 1 ? kTries : 1); ++repeat) {
    fails.judgement = checker.ask(fails.question, repeat);
    if (!fails.judgement.is_same()) continue;
    if (repeat > 0) fails.failure_rate = checker.measure_failure_rate(fails.target());
    return fails;
  }
  return std::nullopt;
}

/// Holds each part of a region against the `oracle`. Gives the first wrong one that changes the model's outputs, else
/// the first of all. Unless the oracle `is_trusted` on every operator, a disagreement may be only a hint.
std::optional<Fails> first_wrong_part(Checker& checker, const RecordedModel& model, const Scope& region,
                                      const std::vector<Part>& parts, const Reference& oracle, bool is_trusted,
                                      Passes& passes) {
  constexpr int kMostOfOneOperator = 2;
  using Result = Surveyed::Result;
  const Graph& graph = region.flow.graph();
  Question question = region.question;
  question.oracle = oracle;
  const std::vector<Surveyed> surveyed = survey(checker, question, region.flow, parts);
  std::vector<Part> doubted;
  std::vector<Part> signed_zeros;
  std::set<std::string> left_out;
  for (const auto& [part, seen] : std::views::zip(parts, surveyed)) {
    if (seen.result == Result::kLeftOut) {
      left_out.insert(printable(graph.nodes[part.nodes[0]].op));
      continue;
    }
    for (const NodeId id : part.nodes) passes.nodes.insert(graph.nodes[id].key);
    if (seen.result == Result::kWrong) doubted.push_back(part);
    // The readers' operands would not be exact.
    if (seen.result == Result::kSignedZero && !oracle.closeness.has_exact_operands)
      signed_zeros.push_back(with_readers(region.flow, part));
  }
  doubted.append_range(signed_zeros);
  if (!left_out.empty()) {
    passes.notes.push_back(
        fmt::format("{} could not be run alone with {}: {}.",
                    count_of(std::ranges::count(surveyed, Result::kLeftOut, &Surveyed::result), "node"),
                    oracle.side.to_string(), list_of(std::vector(left_out.begin(), left_out.end()))));
  }

  std::map<std::string, int> tried;
  std::optional<Fails> first;
  for (const Part& part : doubted) {
    if (++tried[graph.nodes[part.nodes[0]].op] > kMostOfOneOperator) continue;
    std::optional<Fails> fails = fails_alone(checker, question, region.flow, part);
    if (!fails) continue;
    // Where shapes differ, a second opinion is more often wrong than a runtime.
    const bool differs_in_shape = kind_of_mismatch(fails->judgement) == "shape";
    if (!is_trusted &&
        (differs_in_shape || trust_in_second_opinion(fails->question.subject.graph) != Trust::kVerdict)) {
      if (!passes.hint) passes.hint = std::move(fails);
      continue;
    }
    if (&region == &model.main()) fails->changes_outputs = changes_outputs(checker, model, *fails);
    if (fails->changes_outputs != false) return fails;
    if (!first) first = std::move(fails);
  }
  return first;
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
  return are_identical(whole.expected, recorded) ||
         checker.judge_outputs(exposing, {.outputs = whole.actual}).verdict == Verdict::kPass;
}

}  // namespace

RecordedModel::RecordedModel(Checker& checker, const Question& open, Judgement of_whole, bool is_chosen)
    : whole(std::move(of_whole)), is_reference_chosen(is_chosen) {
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
    if (auto fails = first_wrong_part(checker, model, region, parts, exact, /*is_trusted=*/true, passes)) return *fails;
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
    if (auto fails = first_wrong_part(checker, model, region, groups, of_group, /*is_trusted=*/true, passes))
      return *fails;
    const Case floats = cut_part(question.subject, flow, float_nodes(flow, groups));
    if (auto fails = ask_about_part(checker, question.about(floats), passes)) return *fails;
  }
  if (count > 0)
    passes.notes.push_back(fmt::format("Each of {} is right by itself.", count_of(count, "quantised group")));
  return passes;
}

Answer find_in_nodes(Checker& checker, const RecordedModel& model) { return find_in_nodes_up_to(checker, model, {}); }

Answer find_in_nodes_up_to(Checker& checker, const RecordedModel& model, std::optional<Key> last) {
  const Case& whole = model.main().question.subject;
  const Format& format = *whole.graph.format;
  Reference opinion = *model.main().question.reference();
  opinion.exposes_values = false;
  const bool is_trusted = is_second_opinion(opinion.side, format);
  if (!is_trusted) {
    if (model.is_reference_chosen || is_second_opinion(whole.runner, format)) return Passes{};
    const auto started = start_second_opinion(checker.executor(), whole.runner, format);
    if (!started) return Passes{.notes = {fmt::format("No second opinion was asked: {}.", started.error())}};
    opinion.side = *started;
    opinion.closeness.rounding = Rounding::kMeasuredOnTop;
  }
  checker.set_stage("asking " + opinion.side.to_string());
  Passes passes;
  for (const Scope& region : model.regions) {
    std::vector<Part> parts = single_nodes(region.flow);
    if (last && &region == &model.main()) keep_up_to(region.flow, *last, parts);
    if (auto fails = first_wrong_part(checker, model, region, parts, opinion, is_trusted, passes)) return *fails;
  }
  passes.notes.push_back(fmt::format("{} was asked about {} of the {}, each by itself{}.", opinion.side.to_string(),
                                     passes.nodes.size(), count_of(whole.graph.node_count(), "node"),
                                     passes.hint || passes.nodes.empty() ? "" : ", and shows no fault"));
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
