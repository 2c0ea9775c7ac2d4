#include "reduce/non_finite.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "graph/print.h"
#include "graph/statistics.h"
#include "run/region_view.h"

namespace biopsy {
namespace {

std::optional<Statistics> figures_of(const RegionView& view, ValueId id) {
  const Value& value = view.graph.values[id];
  const auto found = view.values.find(value.key);
  if (found == view.values.end()) return value.data.transform(statistics);
  return found->second.kind == Datum::Kind::kTensor ? std::optional(statistics(found->second.tensor)) : std::nullopt;
}

/// A NaN before an infinity, which may be no more than an attention mask.
ValueId worst_computed(const RegionView& view, const Dataflow& flow, const std::vector<ValueId>& values) {
  ValueId infinite = kNone;
  for (const ValueId id : values) {
    const auto figures =
        flow.producer(id) != kNone && !view.graph.values[id].data ? figures_of(view, id) : std::nullopt;
    if (figures && figures->nans > 0) return id;
    if (figures && figures->infinities > 0 && infinite == kNone) infinite = id;
  }
  return infinite;
}

std::optional<NonFiniteSource> search(const RegionView& view, const Recorder& recorder) {
  const Graph& graph = view.graph;
  const Dataflow flow(graph);
  NodeId id = kNone;
  for (ValueId value = worst_computed(view, flow, graph.main().outputs); value != kNone;) {
    id = flow.producer(value);
    value = worst_computed(view, flow, flow.reads(id));
  }
  if (id == kNone) return std::nullopt;
  const Node& node = graph.nodes[id];
  for (const Binding& binding : flow.facts(id).bindings) {
    if (auto inner = search(view_region(view, flow, binding.region, recorder), recorder)) {
      inner->main_node = node.key;
      return inner;
    }
  }
  NonFiniteSource source = {.identity = fmt::format("{} {}", node.op, node.index), .main_node = node.key};
  source.details.push_back(fmt::format("The {} that computes {} is the first node with a NaN or infinite result.",
                                       printable(node.op), label(graph, node.output(0))));
  for (const ValueId operand : flow.reads(id)) {
    const auto figures = figures_of(view, operand);
    if (!figures) continue;
    // Passing on what it was given is another matter than making it.
    if (!figures->finite()) source.identity += " non-finite operand";
    source.details.push_back(fmt::format("Its operand {} lies in [{:.6g}, {:.6g}]{}.", label(graph, operand),
                                         figures->low, figures->high,
                                         figures->finite() ? "" : ", and is not finite throughout"));
  }
  return source;
}

}  // namespace

std::optional<NonFiniteSource> find_non_finite_source(const Graph& graph, const Recording& inputs,
                                                      const Runner& runner) {
  const Recorder recorder = {&runner};
  return search(view_main(graph, inputs, recorder), recorder);
}

}  // namespace biopsy
