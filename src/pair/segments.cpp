#include "pair/segments.h"

#include <algorithm>
#include <map>
#include <set>

#include "graph/print.h"
#include "graph/roles.h"

namespace biopsy::conversion {

std::vector<Segment> find_segments(const Pair& pair, const Links& links) {
  const Dataflow& flow = pair.original.flow;
  std::map<int32_t, std::vector<Link>> by_position;
  for (const Link& link : links.all()) {
    const NodeId producer = flow.producer(link.original);
    if (producer != kNone) by_position[flow.position(producer)].push_back(link);
  }
  std::vector<Segment> segments;
  for (const auto& [position, results] : by_position) {
    std::vector<ValueId> originals;
    std::vector<ValueId> roots;
    for (const Link& link : results) {
      originals.push_back(link.original);
      roots.push_back(link.root);
    }
    segments.push_back(
        {results, original_cone(pair, links, originals, Follow::kEverything).nodes, probe_of(pair, links, roots)});
  }
  return segments;
}

std::vector<NodeId> with_inner_nodes(const Graph& graph, std::vector<NodeId> nodes) {
  std::set<RegionId> seen;
  for (size_t next = 0; next < nodes.size(); ++next) {
    for_each_region(graph.nodes[nodes[next]], [&](RegionId region) {
      if (seen.insert(region).second) nodes.append_range(graph.regions[region].nodes);
    });
  }
  return nodes;
}

std::vector<ValueId> constants_of(const Graph& graph, const std::vector<NodeId>& nodes) {
  std::set<ValueId> constants;
  for (const NodeId node : with_inner_nodes(graph, nodes)) {
    for_each_operand(graph.nodes[node], [&](ValueId id) {
      if (graph.values[id].data) constants.insert(id);
    });
  }
  return {constants.begin(), constants.end()};
}

uint64_t bytes_of_constants(const Graph& graph, const std::vector<NodeId>& nodes) {
  uint64_t bytes = 0;
  for (const ValueId id : constants_of(graph, nodes)) bytes += graph.values[id].data->byte_size();
  return bytes;
}

bool computes_in(const Pair& pair, const Segment& segment, DType dtype) {
  const Graph& graph = pair.converted.graph();
  const auto has_type = [&](ValueId id) {
    return id != kNone && !graph.values[id].data && graph.values[id].type.dtype == dtype;
  };
  return std::ranges::any_of(with_inner_nodes(graph, segment.probe.nodes), [&](NodeId id) {
    return std::ranges::any_of(graph.nodes[id].inputs, has_type) ||
           std::ranges::any_of(graph.nodes[id].outputs, has_type);
  });
}

std::vector<NodeId> layers_among(const Dataflow& flow, std::vector<NodeId> nodes) {
  const Graph& graph = flow.graph();
  const auto is_activation = [&](ValueId id) {
    if (id == kNone || flow.stage(id) == Stage::kConstant) return false;
    return flow.stage(id) == Stage::kData || is_signal(graph.values[id]);
  };
  std::erase_if(nodes, [&](NodeId id) { return std::ranges::none_of(graph.nodes[id].outputs, is_activation); });
  return nodes;
}

std::vector<std::string> names_of(const Graph& graph, const std::vector<NodeId>& nodes) {
  std::vector<std::string> names;
  for (const NodeId id : nodes) {
    const Node& node = graph.nodes[id];
    const ValueId result = node.output(0);
    if (!node.name.empty() || result == kNone) {
      names.push_back(node.name);
    } else {
      names.push_back(graph.values[result].name.empty() ? label(graph, result) : graph.values[result].name);
    }
  }
  return names;
}

}  // namespace biopsy::conversion
