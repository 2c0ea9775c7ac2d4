#include "graph/lookup.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "graph/dataflow.h"
#include "graph/print.h"

namespace biopsy {

ValueId find_value(const Graph& graph, const std::string& name, RegionId region) {
  std::vector<ValueId> found;
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (graph.values[id].name == name) found.push_back(id);
  }
  if (found.empty()) {
    const auto id = name.starts_with('%') ? parse_number<size_t>(name.substr(1)) : std::nullopt;
    if (id && *id < graph.values.size()) return static_cast<ValueId>(*id);
    for (const Node& node : graph.nodes) {
      if (node.name != name || node.output(0) == kNone) continue;
      fail("{} is a node, not a value. Its result is {}.", quote(name), quote(label(graph, node.outputs[0])));
    }
    std::vector<std::string> names(graph.values.size());
    std::ranges::transform(graph.values, names.begin(), &Value::name);
    fail("it has no value named {}. `biopsy inspect --nodes` lists them.{}", quote(name), suggest(name, names));
  }
  if (found.size() == 1) return found[0];
  const Dataflow flow(graph);
  for (const RegionId preferred : {region, kMainRegion}) {
    const auto owned = [&](ValueId id) { return flow.owner(id) == preferred; };
    if (std::ranges::any_of(found, owned)) std::erase_if(found, std::not_fn(owned));
  }
  if (found.size() == 1) return found[0];
  std::vector<std::string> choices;
  choices.reserve(found.size());
  for (const ValueId id : found) choices.push_back(fmt::format("%{} in region {}", id, flow.owner(id)));
  fail("several values are named {}. Give --region, or name one by its number: {}.", quote(name), list_of(choices));
}

NodeId find_node(const Graph& graph, const std::string& name, std::optional<RegionId> region) {
  std::vector<std::string> names;
  for (RegionId id = 0; id < std::ssize(graph.regions); ++id) {
    if (region && id != *region) continue;
    for (const NodeId node : graph.regions[id].nodes) {
      if (graph.nodes[node].name == name) return node;
      names.push_back(graph.nodes[node].name);
    }
  }
  const std::vector<NodeId>& nodes = graph.regions[region.value_or(kMainRegion)].nodes;
  if (const auto index = parse_number<size_t>(name); index && *index < nodes.size()) return nodes[*index];
  fail("it has no node {}. `biopsy inspect --nodes` lists names and indices.{}", quote(name), suggest(name, names));
}

}  // namespace biopsy
