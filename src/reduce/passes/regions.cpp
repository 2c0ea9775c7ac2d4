#include "graph/inline.h"
#include "reduce/passes/passes.h"

namespace biopsy::passes {
namespace {

std::optional<Candidate> inlined(Search& search, NodeId node, const Binding& binding) {
  std::optional<Graph> graph = inline_region(search.flow(), node, binding);
  if (!graph) return std::nullopt;
  graph->format->infer_types(*graph);
  Candidate candidate = {.graph = std::move(*graph), .values = search.best().values};
  refresh(candidate, search.recorder());  // A model's outputs need types, which a region's may lack.
  return candidate;
}

std::optional<Candidate> hoisted(Search& search, RegionId region) {
  RegionView view = view_region({search.best().graph, search.best().values}, search.flow(), region, search.recorder());
  std::optional<Candidate> candidate = make_candidate(std::move(view.graph), view.values, search.recorder().seed);
  if (candidate) candidate->fully_recorded = search.recorder().runner != nullptr && !view.problem;
  return candidate;
}

}  // namespace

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
    return i < choices.size() ? inlined(search, node, *binding) : hoisted(search, binding->region);
  };
  return search.first_accepted(2 * choices.size(), propose).has_value();
}

}  // namespace biopsy::passes
