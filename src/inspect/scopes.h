// Folds a graph that is too large to draw by the scopes in its names, such as "/layers.3/attention/".
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace biopsy {

struct Scope {
  std::string name;
  std::vector<NodeId> nodes;
};

/// The region's nodes in at most `most` scopes, each as deep as that allows. Nodes whose names give no scope go by
/// their place in the file.
std::vector<Scope> fold_by_scope(const Graph& graph, RegionId region, size_t most);

}  // namespace biopsy
