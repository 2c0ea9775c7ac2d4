#include "pair/harm.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "exec/failure.h"
#include "graph/cut.h"
#include "pair/float16.h"

namespace biopsy::conversion {
namespace {

/// A group's recordings are on disk at once, and each model is loaded once for each group.
size_t group_size(const Pair& pair) {
  constexpr uint64_t kMostSamples = 16;
  constexpr uint64_t kMostBytes = uint64_t{2} << 30;
  uint64_t bytes = 1;
  for (const auto& [key, datum] : pair.original.model.values) bytes += datum.tensor.byte_size();
  return std::clamp<uint64_t>(kMostBytes / bytes, 1, kMostSamples);
}

/// The part of the original that lies between these values and the outputs that count.
Selection rest_behind(const Pair& pair, const OutputSelection& selection, const std::vector<Link>& results) {
  const Dataflow& flow = pair.original.flow;
  const Graph& graph = flow.graph();
  std::vector<bool> changes(graph.values.size());
  for (const Link& result : results) changes[result.original] = true;
  const std::vector<bool> is_given = changes;
  for (const NodeId node : flow.topological_order(kMainRegion)) {
    if (std::ranges::none_of(flow.reads(node), [&](ValueId id) { return changes[id]; })) continue;
    for (const ValueId id : graph.nodes[node].outputs) {
      if (id != kNone) changes[id] = true;
    }
  }
  Selection rest = {.outputs = std::vector<ValueId>{}};
  for (const PortLink& output : selection.outputs()) {
    if (!changes[output.original] || is_given[output.original]) continue;
    rest.outputs->push_back(output.original);
    const NodeId producer = flow.producer(output.original);
    if (!std::ranges::contains(rest.nodes, producer)) rest.nodes.push_back(producer);
  }
  add_helpers(flow, rest,
              [&](ValueId id) { return (changes[id] && !is_given[id]) || flow.stage(id) == Stage::kConstant; });
  return rest;
}

/// Each takes a run of the rest of the original. Within one format that is worth it, since `mend` needs every figure.
size_t most_suspects(const Pair& pair) {
  constexpr uint64_t kFewest = 6;
  constexpr uint64_t kMostBytesToLoad = 512 << 20;
  const Graph& original = pair.original.graph();
  if (!pair.ports().is_foreign()) return SIZE_MAX;
  if (original.format->is_compiled_to_run()) return kFewest;
  return std::max(kFewest, kMostBytesToLoad / std::max<uint64_t>(original.constant_bytes(), 1));
}

void add_to(Tallies& total, const Tallies& more) {
  total.resize(more.size());
  for (size_t i = 0; i < more.size(); ++i) total[i].energies += more[i].energies;
}

}  // namespace

double Harm::output_sqnr_db() const { return outputs.empty() || !problem.empty() ? std::nan("") : sqnr_of(outputs); }

HarmMeter::HarmMeter(const Pair& pair, const OutputSelection& selection, const std::vector<Segment>& segments)
    : pair_(pair), selection_(selection), segments_(segments), harms_(segments.size()) {}

void HarmMeter::measure(std::span<const size_t> samples, Scope scope) {
  std::vector<Probe> probes;
  probes.reserve(segments_.size());
  for (const Segment& segment : segments_) probes.push_back(segment.probe);
  Checker& checker = pair_.checker;
  while (!samples.empty()) {
    const std::span<const size_t> group = samples.first(std::min(samples.size(), group_size(pair_)));
    samples = samples.subspan(group.size());
    checker.set_stage("running segments");
    const std::vector<Recording> recordings = pair_.record_original(group);
    const Probed probed = run_probes(pair_, probes, recordings);
    std::vector<Energies> own(segments_.size());
    checker.in_parallel(segments_.size(), [&](size_t i) { own[i] = measure_own(i, recordings, probed); });
    // Across formats one ruined layer is just what is sought, however much of the model it is.
    const bool may_be_unrelated = scope == Scope::kEverySegment && !pair_.ports().is_foreign();
    if (std::exchange(is_first_group_, false) && may_be_unrelated) check_related();

    Tallies unharmed;
    for (const Recording& recording : recordings) selection_.add_changed(unharmed, recording, {});
    std::vector<size_t> suspects;
    for (size_t i = 0; i < segments_.size(); ++i) {
      const bool is_sought = scope == Scope::kEverySegment || harms_[i].overflows();
      if (own[i].strict_sqnr_db() < pair_.exact_db() && is_sought) {
        suspects.push_back(i);
      } else {
        add_to(harms_[i].outputs, unharmed);
      }
    }
    // If the time runs out, the likeliest have been measured.
    std::ranges::stable_sort(suspects, {}, [&](size_t i) { return own[i].sqnr_db(); });
    measure_suspects(std::move(suspects), recordings, probed);
  }
}

void HarmMeter::measure_suspects(std::vector<size_t> suspects, std::span<const Recording> recordings,
                                 const Probed& probed) {
  // If no other segment has an error, the converted model's own run has been the experiment.
  if (pair_.ports().is_foreign() && suspects.size() == 1) {
    selection_.add_converted(harms_[suspects[0]].outputs, recordings[0], pair_.converted.model.values,
                             OutputSelection::Detail::kSqnr);
    return;
  }
  for (const size_t most = most_suspects(pair_); suspects.size() > most; suspects.pop_back()) {
    harms_[suspects.back()].problem = fmt::format("{} others have larger errors of their own", most);
  }
  pair_.checker.set_stage("ranking", suspects.size());
  pair_.checker.in_parallel(suspects.size(), [&](size_t i) { measure_outputs(suspects[i], recordings, probed); });
}

Tensor HarmMeter::result_of(const Link& link, const Recording& results) const {
  return link.order.undo(results.at(pair_.converted.value(pair_.families.face(link.root)).key).tensor);
}

Energies HarmMeter::measure_own(size_t segment, std::span<const Recording> recordings, const Probed& probed) {
  Harm& harm = harms_[segment];
  if (const std::optional<Failure>& failure = probed.failures[segment]) {
    harm.problem = "alone, the runner " + describe(*failure);
    return {};
  }
  Energies own;
  for (size_t sample = 0; sample < recordings.size(); ++sample) {
    for (const Link& result : segments_[segment].results) {
      const Tensor& wanted = recordings[sample].at(pair_.original.value(result.original).key).tensor;
      own += energies_of(result_of(result, probed.results[sample]), pair_.coding_of(pair_.families.face(result.root)),
                         wanted, pair_.original.coding(result.original));
    }
  }
  harm.own += own;
  if (own.strict_sqnr_db() < pair_.exact_db()) {
    harm.is_inexact = true;
    for (const Recording& recording : recordings) {
      harm.cause.keep_stronger(cause_in_activations(pair_, segments_[segment], recording));
    }
    if (is_first_group_) harm.cause.keep_stronger(cause_in_weights(pair_, segments_[segment]));
  }
  if (computes_in(pair_, segments_[segment], DType::kFloat16)) look_inside(segment, recordings);
  return own;
}

void HarmMeter::look_inside(size_t segment, std::span<const Recording> recordings) {
  const Probe& probe = segments_[segment].probe;
  const Graph& graph = pair_.converted.graph();
  // What the segment takes and gives is rounded as it is measured.
  std::set<ValueId> border;
  for (const Probe::Feed& feed : probe.feeds) border.insert(pair_.families.root(feed.entry));
  for (const Link& result : segments_[segment].results) border.insert(result.root);
  std::set<NodePlace> inside;
  for (const NodeId id : layers_among(pair_.converted.flow, with_inner_nodes(graph, probe.nodes))) {
    const ValueId result = graph.nodes[id].output(0);
    if (result == kNone || border.contains(pair_.families.root(result))) continue;
    const Type& type = graph.values[result].type;
    if (type.is_data() && type.dtype != DType::kFloat16) continue;
    inside.emplace(graph.regions[pair_.converted.flow.region_of(id)].index, graph.nodes[id].index);
  }
  Harm& harm = harms_[segment];
  const Recorder recorder = {&pair_.checker.executor(), pair_.converted.model.runner, 0, pair_.timeout_seconds};
  for (const Recording& recording : recordings) {
    if (inside.empty() || harm.may_hide_overflow) return;
    const std::set<NodePlace> overflows = find_float16_overflows(case_of(pair_, probe, recording), recorder);
    if (std::ranges::none_of(overflows, [&](const NodePlace& place) { return inside.contains(place); })) continue;
    harm.may_hide_overflow = true;
    harm.cause = {Cause::Kind::kFloat16Overflow, HUGE_VAL,
                  "a value inside it overflows float16, which these figures miss if the runner computes in float32"};
  }
}

void HarmMeter::measure_outputs(size_t segment, std::span<const Recording> recordings, const Probed& probed) {
  const std::vector<Link>& results = segments_[segment].results;
  const auto harmed_values = [&](size_t sample) {
    Recording values;
    for (const Link& result : results) {
      values[pair_.original.value(result.original).key].tensor =
          recoded(result_of(result, probed.results[sample]), pair_.coding_of(pair_.families.face(result.root)),
                  pair_.original.coding(result.original));
    }
    return values;
  };
  const bool gives_output = std::ranges::any_of(
      results, [&](const Link& result) { return pair_.original.flow.output_position(result.original) != kNone; });
  Tallies tallies;
  const auto take_outputs = [&](size_t sample, Recording outputs) {
    if (gives_output) outputs.merge(harmed_values(sample));
    selection_.add_changed(tallies, recordings[sample], outputs);
  };
  const auto inputs = [&](size_t sample) {
    Recording values = harmed_values(sample);
    values.insert_range(recordings[sample]);
    return values;
  };
  const Selection rest = rest_behind(pair_, selection_, results);
  if (rest.nodes.empty()) {
    for (size_t sample = 0; sample < recordings.size(); ++sample) take_outputs(sample, {});
  } else if (const auto failure =
                 pair_.run(pair_.original, cut(pair_.original.flow, rest), {recordings.size(), inputs, take_outputs})) {
    harms_[segment].problem = "on its results, the rest of the original " + describe(*failure);
  }
  add_to(harms_[segment].outputs, tallies);
}

void HarmMeter::check_related() const {
  uint64_t total = 0;
  uint64_t unlike = 0;
  size_t unlike_segments = 0;
  size_t explained_segments = 0;
  for (size_t i = 0; i < segments_.size(); ++i) {
    const uint64_t weight = segments_[i].nodes.size() + bytes_of_constants(pair_.original.graph(), segments_[i].nodes);
    total += weight;
    if (harms_[i].own.sqnr_db() >= kAlikeDb || harms_[i].overflows()) continue;
    unlike += weight;
    ++unlike_segments;
    if (harms_[i].cause.kind != Cause::Kind::kNone) ++explained_segments;
  }
  // A conversion can ruin most of a small model, but then the data shows how.
  if (2 * unlike <= total || explained_segments == unlike_segments) return;
  fail_as_unrelated(pair_.converted.model, pair_.original.model,
                    fmt::format("on equal operands, the layers that make up {}% of the second give quite other results",
                                100 * unlike / total));
}

}  // namespace biopsy::conversion
