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
  for (const OutputSelection::Output& output : selection.outputs()) {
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

SegmentReport Diagnosis::describe(size_t segment) const {
  const Graph& original = pair.original.graph();
  const Graph& converted = pair.converted.graph();
  const Segment& described = segments[segment];
  const Harm& harm = meter.harms()[segment];
  const std::vector<NodeId> layers = layers_among(pair.original.flow, described.nodes);
  const bool has_own = harm.own.signal > 0 || harm.own.noise > 0;
  SegmentReport report = {
      .nodes = names_of(original, layers),
      .converted_nodes = names_of(converted, layers_among(pair.converted.flow, described.probe.nodes)),
      .output_sqnr_db = harm.output_sqnr_db(),
      .own_sqnr_db = has_own ? harm.own.sqnr_db() : std::nan(""),
      .extra_bytes = static_cast<int64_t>(bytes_of_constants(original, described.nodes)) -
                     static_cast<int64_t>(bytes_of_constants(converted, described.probe.nodes)),
      .float16_overflow = harm.overflows(),
      .cause = name_of_kind(harm.cause.kind),
      .note = harm.problem.empty() ? harm.cause.evidence : harm.problem};
  if (harm.outputs.empty() && harm.problem.empty()) report.note = "the time ran out before it was measured";
  for (const NodeId node : layers) report.ops.push_back(original.op_of(original.nodes[node]));
  return report;
}

MatchCounts Diagnosis::counts() const {
  MatchCounts counts;
  for (ValueId id = 0; id < std::ssize(pair.original.graph().values); ++id) {
    if (is_activation(pair, id)) ++counts.values;
  }
  for (size_t i = 0; i < segments.size(); ++i) {
    const auto by_name = static_cast<uint64_t>(std::ranges::count_if(segments[i].results, &Link::by_name));
    counts.by_name += by_name;
    counts.by_data += segments[i].results.size() - by_name;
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
  for (const size_t segment : by_harm) {
    ranking.worst.push_back(std::ranges::lower_bound(by_position, segment) - by_position.begin());
  }
  return ranking;
}

}  // namespace biopsy::conversion
