#include "graph/parameters.h"

#include <set>

namespace biopsy {

std::vector<ParameterUse> find_parameter_uses(const Graph& graph, RegionId function, const std::string& parameter) {
  using Place = std::pair<RegionId, std::string>;  // A region, and the name that the parameter has there.
  std::vector<Place> places = {{function, parameter}};
  std::set<Place> seen = {places.front()};
  const auto reach = [&](RegionId region, const std::string& name) {
    if (seen.emplace(region, name).second) places.emplace_back(region, name);
  };

  std::vector<ParameterUse> uses;
  for (size_t next = 0; next < places.size();) {
    const auto [region, name] = places[next++];
    for (const NodeId id : graph.regions[region].nodes) {
      const Node& node = graph.nodes[id];
      for (const Attribute& attribute : node.attributes) {
        const auto* ref = std::get_if<ParameterRef>(&attribute.value);
        if (ref == nullptr || ref->name != name) continue;
        if (node.callee == kNone) {
          uses.push_back({id, attribute.name});
        } else {
          reach(node.callee, attribute.name);
        }
      }
      for_each_region(node, [&](RegionId inner) {
        if (inner != node.callee) reach(inner, name);
      });
    }
  }
  return uses;
}

}  // namespace biopsy
