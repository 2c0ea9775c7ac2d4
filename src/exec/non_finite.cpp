#include "exec/non_finite.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "exec/region_view.h"
#include "graph/print.h"
#include "graph/statistics.h"

namespace biopsy {
namespace {

std::string describe_range(const Statistics& figures) {
  if (figures.count > 0 && figures.nans + figures.infinities == figures.count) return "holds no finite number";
  return fmt::format("lies in [{:.6g}, {:.6g}]{}", figures.low, figures.high,
                     figures.finite() ? "" : ", and is not finite throughout");
}

std::optional<Statistics> figures_of(const RegionView& view, ValueId id) {
  const Value& value = view.graph.values[id];
  const auto found = view.values.find(value.key);
  if (found == view.values.end()) return value.data.transform(statistics);
  return found->second.kind == Datum::Kind::kTensor ? std::optional(statistics(found->second.tensor)) : std::nullopt;
}

bool holds_sought(const Statistics& figures, bool seeks_nan) {
  return (seeks_nan ? figures.nans : figures.infinities) > 0;
}

ValueId first_computed_with(const RegionView& view, const Dataflow& flow, const std::vector<ValueId>& values,
                            bool seeks_nan) {
  for (const ValueId id : values) {
    if (flow.producer(id) == kNone || view.graph.values[id].data) continue;
    const auto figures = figures_of(view, id);
    if (figures && holds_sought(*figures, seeks_nan)) return id;
  }
  return kNone;
}

/// An infinity on the way to a NaN may be no more than an attention mask, so only the sought kind is followed.
std::optional<NonFiniteSource> search(const RegionView& view, const Recorder& recorder, bool seeks_nan) {
  const Graph& graph = view.graph;
  const Dataflow flow(graph);
  NodeId id = kNone;
  ValueId value = first_computed_with(view, flow, graph.main().outputs, seeks_nan);
  while (value != kNone) {
    id = flow.producer(value);
    value = first_computed_with(view, flow, flow.reads(id), seeks_nan);
  }
  if (id == kNone) return std::nullopt;
  const Node& node = graph.nodes[id];
  for (const Binding& binding : flow.facts(id).bindings) {
    if (auto inner = search(view_region(view, flow, binding.region, recorder), recorder, seeks_nan)) {
      inner->main_node = node.key;
      return inner;
    }
  }
  NonFiniteSource source = {.identity = fmt::format("{} {}", node.op, node.index), .main_node = node.key};
  source.details.push_back(fmt::format("The {} that computes {} is the first node with {} result.", printable(node.op),
                                       label(graph, node.output(0)), seeks_nan ? "a NaN" : "an infinite"));
  for (const ValueId operand : flow.reads(id)) {
    const auto figures = figures_of(view, operand);
    if (!figures) continue;
    // Passing on what it was given is another matter than making it.
    if (holds_sought(*figures, seeks_nan)) source.identity += " passing it on";
    if (seeks_nan && figures->infinities > 0) source.identity += " of an infinity";
    source.details.push_back(fmt::format("Its operand {} {}.", label(graph, operand), describe_range(*figures)));
  }
  return source;
}

}  // namespace

std::optional<NonFiniteSource> find_non_finite_source(const RegionView& view, const Recorder& recorder) {
  return search(view, recorder, /*seeks_nan=*/true).or_else([&] {
    return search(view, recorder, /*seeks_nan=*/false);
  });
}

}  // namespace biopsy
