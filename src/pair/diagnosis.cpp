#include "pair/diagnosis.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "pair/matching.h"

namespace biopsy::conversion {
namespace {

Links checked_links(const Pair& pair, const OutputSelection& selection) {
  const Case& converted = pair.converted.model;
  const Case& original = pair.original.model;
  if (selection.outputs().empty()) {
    fail(
        "{}: no output holds real numbers in both models, so no harm can be measured. Cut both off at their scores "
        "with `biopsy extract --to`.",
        converted.file.string());
  }
  for (const PortLink& output : selection.outputs()) {
    if (pair.ports().is_foreign()) break;  // Another shape may be the very fault.
    const Tensor* got = pair.converted.first_tensor(output.converted);
    const Tensor* wanted = pair.original.first_tensor(output.original);
    // How many boxes a detector finds does depend on the conversion.
    const bool is_fixed = pair.original.value(output.original).type.static_shape().has_value();
    const bool may_vary = !is_fixed && got != nullptr && wanted != nullptr && got->shape.size() == wanted->shape.size();
    if (got == nullptr || wanted == nullptr || got->shape == wanted->shape || may_vary) continue;
    fail_as_unrelated(converted, original,
                      fmt::format("the output {} is {} in one and {} in the other", quote(output.name),
                                  to_string(got->shape), to_string(wanted->shape)));
  }
  Tallies unharmed;
  selection.add_changed(unharmed, original.values, {});
  if (std::ranges::all_of(unharmed, [](const Tally& tally) { return tally.rows == 0; })) {
    fail("no number of the first sample's outputs counts. Check --mask and --positions, and the --inputs.");
  }
  Links links = match_values(pair);
  if (links.all().size() == converted.graph.required_inputs().size()) {
    fail_as_unrelated(converted, original, "no floating-point value of the second is found in the first");
  }
  return links;
}

void add_once(std::vector<std::string>& list, std::string text) {
  if (!text.empty() && !std::ranges::contains(list, text)) list.push_back(std::move(text));
}

}  // namespace

Diagnosis::Diagnosis(const Pair& pair, const OutputSelection& selection)
    : pair(pair),
      links(checked_links(pair, selection)),
      segments(find_segments(pair, links)),
      meter(pair, selection, segments) {}

std::vector<size_t> Diagnosis::worst() const {
  const std::vector<Harm>& harms = meter.harms();
  std::vector<size_t> order;
  for (size_t i = 0; i < harms.size(); ++i) {
    if (harms[i].has_error()) order.push_back(i);
  }
  std::ranges::stable_sort(order, {}, [&](size_t i) {
    const double sqnr_db = harms[i].output_sqnr_db();
    return std::tuple(!harms[i].may_hide_overflow, std::isnan(sqnr_db), std::isnan(sqnr_db) ? 0 : sqnr_db);
  });
  return order;
}

std::optional<size_t> Diagnosis::first_wrong() const {
  // A converter's approximation of a curve is wrong too, but it is not why the outputs are a hundred times further off.
  constexpr double kMuchLessHarmDb = 20;
  const std::vector<size_t> by_harm = worst();
  std::optional<size_t> first;
  for (const size_t i : by_harm) {
    const Harm& harm = meter.harms()[i];
    const double rounding_db = pair.rounding_db(with_inner_nodes(pair.converted.graph(), segments[i].probe.nodes),
                                                with_inner_nodes(pair.original.graph(), segments[i].nodes));
    if (harm.own.sqnr_db() >= rounding_db) continue;
    // Rounding ruins some layers of most models, so among those only the worst stands out.
    const bool is_exact_work = rounding_db >= kExactAcrossFormatsDb;
    const double most_db = std::max(meter.harms()[by_harm[0]].output_sqnr_db(), 0.0) + kMuchLessHarmDb;
    // Where the rest of the original cannot even take its results, it has no figure.
    const bool matters =
        i == by_harm[0] || (is_exact_work && (harm.own.is_ruined() || harm.output_sqnr_db() <= most_db));
    if (matters) first = std::min(first.value_or(i), i);
  }
  return first;
}

SegmentReport Diagnosis::describe(size_t segment) const {
  const Graph& original = pair.original.graph();
  const Graph& converted = pair.converted.graph();
  const Segment& described = segments[segment];
  const Harm& harm = meter.harms()[segment];
  const std::vector<NodeId> layers = layers_among(pair.original.flow, described.nodes);
  const std::vector<NodeId> converted_layers = layers_among(pair.converted.flow, described.probe.nodes);
  SegmentReport report = {.nodes = names_of(original, layers),
                          .converted_nodes = names_of(converted, converted_layers),
                          .output_sqnr_db = harm.output_sqnr_db(),
                          .own_sqnr_db = harm.own.is_empty() ? std::nan("") : harm.own.sqnr_db(),
                          .extra_bytes = static_cast<int64_t>(bytes_of_constants(original, described.nodes)) -
                                         static_cast<int64_t>(bytes_of_constants(converted, described.probe.nodes)),
                          .float16_overflow = harm.overflows(),
                          .cause = name_of_kind(harm.cause.kind),
                          .note = harm.problem.empty() ? harm.cause.evidence : harm.problem,
                          .setting = better_setting(pair, described, harm.own)};
  if (harm.outputs.empty() && harm.problem.empty()) report.note = "the time ran out before it was measured";
  for (const NodeId node : layers) {
    report.ops.push_back(original.op_of(original.nodes[node]));
    // A reshape that happens to stand before the fault is not where to look.
    const bool is_aside = pair.original.only_moves(original.nodes[node].output(0)) && node != layers.back();
    SourcePlace place = is_aside ? SourcePlace() : original.format->source_of(original.nodes[node]);
    add_once(report.modules, std::move(place.module));
    add_once(report.sources, std::move(place.line));
  }
  for (const NodeId node : converted_layers) {
    report.converted_ops.push_back(converted.op_of(converted.nodes[node]));
    report.converted_indices.push_back(converted.nodes[node].index);
  }
  return report;
}

MatchCounts Diagnosis::counts() const {
  MatchCounts counts;
  for (ValueId id = 0; id < std::ssize(pair.original.graph().values); ++id) {
    if (is_activation(pair, id)) ++counts.values;
  }
  for (size_t i = 0; i < segments.size(); ++i) {
    for (const Link& result : segments[i].results) {
      if (is_activation(pair, result.original)) ++(result.by_name ? counts.by_name : counts.by_data);
    }
    const Harm& harm = meter.harms()[i];
    if (harm.has_error()) {
      const uint64_t size = layers_among(pair.original.flow, segments[i].nodes).size();
      counts.largest_segment = std::max(counts.largest_segment, size);
    } else if (!harm.outputs.empty()) {
      ++counts.exact_segments;
    }
  }
  return counts;
}

SegmentRanking Diagnosis::ranking() const {
  SegmentRanking ranking = {.matching = counts()};
  const std::vector<size_t> by_harm = worst();
  std::vector<size_t> by_position = by_harm;
  std::ranges::sort(by_position);
  for (const size_t segment : by_position) ranking.segments.push_back(describe(segment));
  const auto position_of = [&](size_t segment) -> size_t {
    return std::ranges::lower_bound(by_position, segment) - by_position.begin();
  };
  std::ranges::transform(by_harm, std::back_inserter(ranking.worst), position_of);
  ranking.first_wrong = first_wrong().transform(position_of);
  ranking.is_across_formats = pair.ports().is_foreign();
  return ranking;
}

}  // namespace biopsy::conversion
