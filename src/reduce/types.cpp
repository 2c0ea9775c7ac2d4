#include <algorithm>

#include "reduce/moves.h"

namespace biopsy::moves {
namespace {

/// Types the results of each custom operator that has a typed input. False if there was none.
bool type_next_results(Graph& graph, const std::vector<NodeId>& custom_nodes) {
  const auto is_typed_data = [&](ValueId id) {
    return id != kNone && !graph.values[id].data && graph.values[id].type.dims;
  };
  bool changed = false;
  for (const NodeId id : custom_nodes) {
    const Node& node = graph.nodes[id];
    const auto model = std::ranges::find_if(node.inputs, is_typed_data);
    for (const ValueId output : node.outputs) {
      if (model == node.inputs.end() || output == kNone || graph.values[output].type.kind != Type::Kind::kUnknown)
        continue;
      graph.values[output].type = graph.values[*model].type;
      changed = true;
    }
  }
  return changed;
}

}  // namespace

bool assume_types(Search& search) {
  const Dataflow& flow = search.flow();
  std::vector<NodeId> custom_nodes = flow.topological_order(kMainRegion);
  std::erase_if(custom_nodes, [&](NodeId id) { return !flow.facts(id).custom; });
  Case candidate = search.base();
  bool changed = false;
  while (type_next_results(candidate.graph, custom_nodes)) {
    candidate.graph.format->infer_types(candidate.graph);
    changed = true;
  }
  search.set_stage("assuming types");
  return changed && search.accepts(std::move(candidate));
}

}  // namespace biopsy::moves
