#include "pair/coverage.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/cut.h"

namespace biopsy::conversion {
namespace {

/// With those of their branches, bodies and functions.
size_t count_nodes_behind(const Graph& graph, const std::vector<ValueId>& outputs) {
  const Dataflow flow(graph);
  std::set<NodeId> producers;
  for (const ValueId id : outputs) producers.insert(flow.producer(id));
  producers.erase(kNone);
  Selection selection = {.nodes = {producers.begin(), producers.end()}, .outputs = outputs};
  add_helpers(flow, selection, [](ValueId /*value*/) { return true; });
  return cut(flow, selection).node_count();
}

}  // namespace

Coverage coverage_of(const Graph& converted, const OutputSelection& selection, const OutputChoice& choice,
                     const std::vector<OutputFigures>& figures, size_t samples, size_t judged) {
  std::vector<ValueId> measured;
  for (size_t i = 0; i < figures.size(); ++i) {
    if (!std::isnan(figures[i].sqnr_db)) measured.push_back(selection.outputs()[i].converted);
  }
  Coverage coverage = {.nodes = converted.node_count(),
                       .nodes_judged = measured.empty() ? 0 : count_nodes_behind(converted, measured),
                       .outputs = converted.main().outputs.size(),
                       .outputs_judged = measured.size(),
                       .samples = samples,
                       .samples_judged = judged};
  const size_t chosen = selection.outputs().size();
  coverage.unjudged = {
      {choice.outputs.empty() ? "outputs that hold no real numbers" : "outputs that --outputs leaves out",
       coverage.outputs - chosen},
      {figures.empty() ? "outputs that the time did not suffice for" : "outputs in which no number counts",
       chosen - measured.size()},
      {"nodes that no judged output depends on", coverage.nodes - coverage.nodes_judged},
      {"samples that the time did not suffice for", samples - judged}};
  std::erase_if(coverage.unjudged, [](const Coverage::Gap& gap) { return gap.count == 0; });
  return coverage;
}

}  // namespace biopsy::conversion
