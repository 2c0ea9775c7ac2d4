#include "run/state.h"

#include <algorithm>

namespace biopsy {

bool declares_state(const Dataflow& flow) {
  const Graph& graph = flow.graph();
  for (NodeId node = 0; node < std::ssize(graph.nodes); ++node) {
    if (flow.facts(node).writes_state) return true;
  }
  return std::ranges::any_of(graph.values, &Value::is_state);
}

}  // namespace biopsy
