#include "inspect/scopes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>

namespace biopsy {
namespace {

constexpr int kDeepest = 12;

/// TFLite names only results.
const std::string& name_of(const Graph& graph, const Node& node) {
  return node.name.empty() && node.output(0) != kNone ? graph.values[node.output(0)].name : node.name;
}

/// The first `depth` parts of the name, but never its last. The number in "layers.3" belongs to the part before it.
std::string scope_of(const std::string& name, int depth) {
  size_t end = 0;
  for (size_t at = 1; at + 1 < name.size() && depth > 0; ++at) {
    if (name[at] != '/' && (name[at] != '.' || std::isdigit(static_cast<unsigned char>(name[at + 1])) != 0)) continue;
    end = at;
    --depth;
  }
  return name.substr(0, end);
}

/// At depth 0 there are only runs of consecutive nodes.
std::vector<Scope> scopes_at(const Graph& graph, const std::vector<NodeId>& nodes, int depth, size_t run_length) {
  std::vector<Scope> scopes;
  std::map<std::pair<std::string, size_t>, size_t> places;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const std::string name = scope_of(name_of(graph, graph.nodes[nodes[i]]), depth);
    const auto [place, is_new] = places.try_emplace({name, name.empty() ? i / run_length : 0}, scopes.size());
    if (is_new) scopes.push_back({.name = name});
    scopes[place->second].nodes.push_back(nodes[i]);
  }
  for (Scope& scope : scopes) {
    if (!scope.name.empty()) continue;
    scope.name =
        fmt::format("nodes {} to {}", graph.nodes[scope.nodes.front()].index, graph.nodes[scope.nodes.back()].index);
  }
  return scopes;
}

}  // namespace

std::vector<Scope> fold_by_scope(const Graph& graph, RegionId region, size_t most) {
  std::vector<NodeId> nodes = graph.regions[region].nodes;
  std::erase_if(nodes, [&](NodeId id) { return graph.is_constant(graph.nodes[id]); });
  const size_t run_length = nodes.size() / std::max<size_t>(most / 2, 1) + 1;
  // A few boxes for thousands of nodes show nothing.
  constexpr size_t kFewestUseful = 4;
  for (int depth = kDeepest; depth > 0; --depth) {
    std::vector<Scope> scopes = scopes_at(graph, nodes, depth, run_length);
    if (scopes.size() <= most && scopes.size() >= kFewestUseful) return scopes;
  }
  return scopes_at(graph, nodes, 0, run_length);
}

}  // namespace biopsy
