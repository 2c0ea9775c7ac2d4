#include "exec/region_view.h"
#include "graph/inline.h"
#include "reduce/moves.h"

namespace biopsy::moves {
namespace {

std::optional<Case> inlined(Search& search, NodeId node, const Binding& binding) {
  std::optional<Graph> graph = inline_region(search.flow(), node, binding);
  if (!graph) return std::nullopt;
  graph->format->infer_types(*graph);
  Case candidate = search.base().with(std::move(*graph));
  refresh(candidate, search.recorder());  // A model's outputs need types, which a region's may lack.
  return candidate;
}

}  // namespace

std::optional<Case> region_alone(const Case& recorded, const Dataflow& flow, RegionId region,
                                 const Recorder& recorder) {
  RegionView view = view_region({recorded.graph, recorded.values}, flow, region, recorder);
  const bool is_recorded = recorder.can_run() && !view.problem;
  Case alone = {.graph = std::move(view.graph),
                .values = std::move(view.values),
                .runner = recorded.runner,
                .fully_recorded = is_recorded};
  for (const Recording& run : recorded.earlier) {
    alone.earlier.push_back(view_region({recorded.graph, run}, flow, region, recorder).values);
  }
  return fed(std::move(alone), recorder.seed);
}

bool open_region(Search& search) {
  search.set_stage("entering regions");
  const Dataflow& flow = search.flow();
  std::vector<std::pair<NodeId, const Binding*>> choices;
  for (const NodeId id : flow.topological_order(kMainRegion)) {
    for (const Binding& binding : flow.facts(id).bindings) choices.emplace_back(id, &binding);
  }
  // A region by itself loses the nodes around it, so it is the second choice.
  const auto propose = [&](size_t i) {
    const auto& [node, binding] = choices[i % choices.size()];
    if (i < choices.size()) return inlined(search, node, *binding);
    return region_alone(search.base(), flow, binding->region, search.recorder());
  };
  return search.first_accepted(2 * choices.size(), propose).has_value();
}

}  // namespace biopsy::moves
