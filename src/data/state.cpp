#include "data/state.h"

#include <algorithm>

namespace biopsy {

bool declares_state(const Dataflow& flow) {
  const Graph& graph = flow.graph();
  const auto is_weight = [&](ValueId id) { return flow.stage(id) == Stage::kConstant; };
  for (NodeId node = 0; node < std::ssize(graph.nodes); ++node) {
    const Facts& facts = flow.facts(node);
    if (facts.writes_state || std::ranges::any_of(facts.overwritten, is_weight)) return true;
  }
  return std::ranges::any_of(graph.values, &Value::is_state);
}

}  // namespace biopsy
