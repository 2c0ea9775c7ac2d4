#include "find/looks.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "find/part_kinds.h"
#include "find/references.h"
#include "graph/cut.h"
#include "graph/print.h"
#include "oracle/outputs.h"

namespace biopsy {
namespace {

std::vector<RegionView> record_regions(Checker& checker, const Case& whole) {
  checker.set_stage("recording");
  std::vector<RegionView> views;
  for_each_view(view_main(whole.graph, whole.inputs(), checker.recorder()), checker.recorder(),
                [&](const RegionView& view, const Dataflow& /*flow*/) { views.push_back(view); });
  return views;
}

void keep_up_to(const Dataflow& flow, Key last, std::vector<Part>& parts) {
  const auto found = std::ranges::find(flow.graph().nodes, last, &Node::key);
  if (found == flow.graph().nodes.end()) return;
  const auto node = static_cast<NodeId>(found - flow.graph().nodes.begin());
  const std::vector<NodeId> ancestors = nearest_ancestors(flow, node, SIZE_MAX);
  const std::set<NodeId> wanted(ancestors.begin(), ancestors.end());
  std::erase_if(parts, [&](const Part& part) { return !wanted.contains(part.nodes[0]); });
}

}  // namespace

std::string effect_on_outputs(bool changes_them) {
  return changes_them
             ? "The error changes the outputs of the model in which it was found."
             : "The error does not change the outputs of the model in which it was found, on the inputs tried.";
}

Looks::Looks(Checker& checker, const Case& whole, const Criterion& open)
    : Looks(checker, record_regions(checker, whole), whole.runner, open) {}

Looks::Looks(Checker& checker, const std::vector<RegionView>& views, const RunnerSpec& runner, const Criterion& open)
    : checker_(checker), criterion_(open.for_mismatch()) {
  criterion_.arithmetic.reset();
  criterion_.trusts_recording = false;
  criterion_.compares_random = false;
  for (const RegionView& view : views) regions_.emplace_back(view, runner);
}

std::optional<Finding> Looks::confirm(const Region& region, const Part& part, const Criterion& criterion) {
  constexpr uint64_t kTries = 5;  // It has gone wrong once already, so it may be flaky.
  if (part.outputs.empty()) return std::nullopt;
  const Graph& graph = region.whole.graph;
  Finding finding = {.subject = case_of(region.whole, region.flow, part),
                     .criterion = criterion,
                     .name = describe(graph, graph.nodes[part.nodes[0]]),
                     .is_in_main_region = &region == &regions_.front()};
  for (const NodeId id : part.nodes) finding.nodes.push_back(graph.nodes[id].key);
  if (!finding.subject.is_fed()) return std::nullopt;
  for (uint64_t repeat = 0; repeat < (part.nodes.size() == 1 ? kTries : 1); ++repeat) {
    finding.judgement = checker_.check(finding.subject, criterion, repeat);
    if (finding.judgement.is_same()) return finding;
    finding.has_passed = true;
  }
  return std::nullopt;
}

std::optional<Finding> Looks::confirm_whole(const Region& region, const Case& subject, const Criterion& criterion) {
  if (!subject.is_fed() || subject.graph.main().outputs.empty()) return std::nullopt;
  Judgement seen = checker_.check(subject, criterion);
  if (!seen.is_same()) return std::nullopt;
  return Finding{.subject = subject,
                 .criterion = criterion,
                 .judgement = std::move(seen),
                 .is_in_main_region = &region == &regions_.front()};
}

/// The first wrong part that changes the model's outputs, else the first of all.
std::optional<Finding> Looks::most_telling(const Region& region, const std::vector<Part>& parts,
                                           const Criterion& criterion, bool is_trusted) {
  constexpr int kMostOfOneOperator = 2;
  const Surveyed surveyed = survey(checker_, region.whole, region.flow, parts, criterion);
  std::vector<Part> doubted;
  doubted.reserve(surveyed.wrong.size() + surveyed.signed_zeros.size());
  for (const size_t i : surveyed.wrong) doubted.push_back(parts[i]);
  for (const size_t i : surveyed.signed_zeros) doubted.push_back(with_readers(region.flow, parts[i]));
  std::map<std::string, int> tried;
  std::optional<Finding> first;
  for (const Part& part : doubted) {
    if (++tried[region.whole.graph.nodes[part.nodes[0]].op] > kMostOfOneOperator) continue;
    std::optional<Finding> finding = confirm(region, part, criterion);
    if (!finding) continue;
    // Where shapes differ, a second opinion is more often wrong than a runtime.
    const bool differs_in_shape = kind_of_mismatch(finding->judgement) == "shape";
    if (!is_trusted && (differs_in_shape || trust_in_second_opinion(finding->subject.graph) != Trust::kVerdict)) {
      if (!hint_) hint_ = std::move(finding);
      continue;
    }
    finding->changes_outputs = changes_outputs(*finding);
    if (finding->changes_outputs != false) return finding;
    if (!first) first = std::move(finding);
  }
  if (!first && !surveyed.left_out.empty()) {
    left_out_ += surveyed.left_out.size();
    std::set<std::string> operators;
    for (const size_t i : surveyed.left_out)
      operators.insert(printable(region.whole.graph.nodes[parts[i].nodes[0]].op));
    account_.push_back(fmt::format("{} could not be run alone with {}: {}.", count_of(surveyed.left_out.size(), "node"),
                                   criterion.reference->to_string(),
                                   list_of(std::vector(operators.begin(), operators.end()))));
  }
  return first;
}

/// The reference runs the rest of the model twice: on the part's right results, and on its wrong ones.
std::optional<bool> Looks::changes_outputs(const Finding& finding) {
  if (!finding.is_in_main_region) return std::nullopt;
  const auto& [whole, flow] = regions_.front();
  const Judgement seen = checker_.examine(finding.subject, finding.criterion);
  Case right = whole.on(checker_.recorder().runner);
  Case wrong = right;
  std::vector<ValueId> changed;
  for (const ComparedOutput& output : seen.outputs) {
    if (output.difference.wrong == 0) continue;
    const Key key = finding.subject.graph.values[output.value].key;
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
  std::erase_if(rest.nodes, [&](NodeId id) { return std::ranges::contains(finding.nodes, whole.graph.nodes[id].key); });
  std::erase_if(*rest.outputs, [&](ValueId id) { return !std::ranges::contains(rest.nodes, flow.producer(id)); });
  if (rest.outputs->empty()) return false;
  add_helpers(flow, rest, [&](ValueId id) { return flow.stage(id) == Stage::kConstant; });
  const Graph graph = cut(flow, rest);
  if (!right.with(graph).is_fed()) return std::nullopt;

  Criterion criterion = criterion_;
  criterion.reference = right.runner;
  const Outcome actual = checker_.executor().run(wrong.with(graph), {.timeout_seconds = criterion.timeout_seconds});
  const Judgement after = checker_.weigh(right.with(graph), criterion, actual);
  if (!after.reference_ran) return std::nullopt;
  // The tolerance of a whole quantised graph is too wide to say that nothing changed.
  const bool any_change_counts = arithmetic_of(flow).is_quantized();
  return after.failure || (any_change_counts && after.tolerance_used > 0);
}

std::optional<Finding> Looks::at_quantized_groups() {
  checker_.set_stage("judging quantised groups");
  Criterion of_group = criterion_;
  of_group.is_group = !criterion_.rtol && !criterion_.atol;
  size_t count = 0;
  for (const Region& region : regions_) {
    if (!arithmetic_of(region.flow).is_quantized()) continue;
    const std::vector<Part> groups = quantized_groups(region.flow);
    count += groups.size();
    if (auto finding = most_telling(region, groups, of_group, /*is_trusted=*/true)) return finding;
    const Case floats = cut_part(region.whole, region.flow, float_nodes(region.flow, groups));
    if (auto finding = confirm_whole(region, floats, criterion_)) return finding;
  }
  if (count > 0) account_.push_back(fmt::format("Each of {} is right by itself.", count_of(count, "quantised group")));
  return std::nullopt;
}

std::optional<Finding> Looks::at_nodes(const RunnerSpec& opinion, bool is_trusted, std::optional<Key> up_to) {
  checker_.set_stage("asking " + opinion.to_string());
  Criterion criterion = criterion_;
  criterion.reference = opinion;
  criterion.exposes_values = false;
  criterion.always_measures = !is_trusted;
  left_out_ = 0;
  size_t asked = 0;
  size_t repeats = 0;
  for (const Region& region : regions_) {
    std::vector<Part> parts = single_nodes(region.flow);
    if (up_to && &region == &regions_.front()) keep_up_to(region.flow, *up_to, parts);
    if (!is_trusted && !up_to) repeats += drop_heavy_repeats(region.whole, region.flow, parts);
    asked += parts.size();
    if (auto finding = most_telling(region, parts, criterion, is_trusted)) return finding;
  }
  asked -= left_out_;
  const size_t all = regions_.front().whole.graph.node_count();
  account_.push_back(fmt::format("{} was asked about {} of the {}, each by itself{}.", opinion.to_string(),
                                 std::min(asked, all), count_of(all, "node"),
                                 hint_ || asked == 0 ? "" : ", and shows no fault"));
  if (repeats > 0) {
    account_.back() += fmt::format(" Passed over: {} of the same kind and large size. --reference {} asks about all.",
                                   count_of(repeats, "node"), opinion.to_string());
  }
  return std::nullopt;
}

bool Looks::has_passed_already(const Case& whole, Criterion exposing) {
  if (!passed_ || passed_->actual.empty()) return false;  // A journal keeps no outputs.
  if (are_identical(passed_->expected, output_arrays(whole.graph, whole.values))) return true;
  exposing.is_rough = passed_->is_rough;
  return checker_.weigh(whole, exposing, {.outputs = passed_->actual}).verdict == Verdict::kPass;
}

std::optional<Finding> Looks::at_rewrites() {
  checker_.set_stage("exposing values");
  Criterion criterion = criterion_;
  criterion.reference = checker_.recorder().runner;
  criterion.exposes_values = true;
  criterion.trusts_recording = true;
  for (const Region& region : regions_) {
    const Case& whole = region.whole;
    if (!whole.fully_recorded || whole.graph.node_count() < 2) continue;
    if (&region == &regions_.front() && has_passed_already(whole, criterion)) continue;
    if (auto finding = confirm_whole(region, whole, criterion)) return finding;
  }
  const auto unrecorded =
      std::ranges::count_if(regions_, [](const Region& region) { return !region.whole.fully_recorded; });
  if (unrecorded < std::ssize(regions_)) account_.emplace_back("Exposing every value changes no output.");
  if (unrecorded > 0) account_.push_back(count_of(unrecorded, "region") + " could not be recorded in full.");
  return std::nullopt;
}

std::optional<Finding> Looks::at_everything(bool is_reference_chosen) {
  if (auto finding = at_quantized_groups()) return finding;
  const Case& whole = regions_.front().whole;
  const Format& format = *whole.graph.format;
  if (is_second_opinion(*criterion_.reference, format)) {
    if (auto finding = at_nodes(*criterion_.reference, /*is_trusted=*/true)) return finding;
  } else if (!is_reference_chosen && !is_second_opinion(whole.runner, format)) {
    const auto opinion = start_second_opinion(checker_.executor(), whole.runner, format);
    if (!opinion) account_.push_back(fmt::format("No second opinion was asked: {}.", opinion.error()));
    if (auto finding = opinion ? at_nodes(*opinion, /*is_trusted=*/false) : std::nullopt) return finding;
  }
  return at_rewrites();
}

}  // namespace biopsy
