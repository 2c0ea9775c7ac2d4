#include "cut/request.h"

#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "base/text.h"
#include "cut/selection.h"
#include "graph/edit.h"
#include "graph/lookup.h"

namespace biopsy {
namespace {

std::vector<ValueId> values_with_keys(const Graph& graph, const Dataflow& flow, const std::vector<Key>& keys) {
  std::vector<ValueId> ids;
  for (const Key key : keys) {
    ids.push_back(static_cast<ValueId>(std::ranges::find(graph.values, key, &Value::key) - graph.values.begin()));
    if (ids.back() == std::ssize(graph.values) || flow.owner(ids.back()) > kMainRegion) {
      fail(
          "not all of the named values are in region {}. A cut stays within one region; `biopsy inspect --nodes` "
          "shows what each holds",
          graph.main().index);
    }
  }
  return ids;
}

Graph cut_between(const Graph& graph, const Request& request) {
  const Dataflow flow(graph);
  Graph piece = cut(flow, select_between(flow, values_with_keys(graph, flow, request.from),
                                         values_with_keys(graph, flow, request.to)));
  for (ValueId id = 0; id < std::ssize(piece.values); ++id) {
    if (piece.values[id].data && std::ranges::contains(request.from, piece.values[id].key)) thaw(piece, id);
  }
  std::ranges::stable_sort(piece.main().inputs, {},
                           [&](ValueId id) { return std::ranges::find(request.from, piece.values[id].key); });
  return piece;
}

Graph cut_nodes(const Graph& graph, const Request& request) {
  const Dataflow flow(graph);
  const std::unordered_set<Key> wanted(request.nodes.begin(), request.nodes.end());
  std::vector<NodeId> nodes = graph.main().nodes;
  std::erase_if(nodes, [&](NodeId id) { return !wanted.contains(graph.nodes[id].key); });
  if (nodes.empty()) fail("the chosen nodes are constants that nothing reads");
  return cut(flow, select_nodes(flow, request.radius ? neighbourhood(flow, nodes[0], *request.radius) : nodes));
}

}  // namespace

void check_part(const PartOptions& options) {
  const bool by_values = !options.from.empty() || !options.to.empty();
  const bool by_nodes = !options.nodes.empty() || !options.around.empty();
  if ((by_values && by_nodes) || (!options.nodes.empty() && !options.around.empty())) {
    fail("choose one way to select: --from and --to, --nodes, or --around.");
  }
  if (options.radius < 0) fail("--radius cannot be negative.");
}

Request resolve(const Graph& graph, const PartOptions& options) {
  if (options.region && (*options.region < 0 || *options.region >= std::ssize(graph.regions))) {
    fail("it has no region {}, but {}. `biopsy inspect` lists them", *options.region,
         count_of(graph.regions.size(), "region"));
  }
  Request request = {.region = options.region.value_or(kMainRegion)};
  const std::optional<Dataflow> flow = graph.regions.size() > 1 ? std::optional<Dataflow>(graph) : std::nullopt;
  const auto find_all = [&](const std::vector<std::string>& names, std::vector<Key>& keys) {
    for (const std::string& name : names) {
      const ValueId id = find_value(graph, name, request.region);
      if (flow && !options.region && request.region == kMainRegion)
        request.region = std::max(flow->owner(id), kMainRegion);
      if (!std::ranges::contains(keys, graph.values[id].key)) keys.push_back(graph.values[id].key);
    }
  };
  find_all(options.to, request.to);
  find_all(options.from, request.from);
  for (const NodeId id : nodes_in_ranges(graph, request.region, options.nodes))
    request.nodes.push_back(graph.nodes[id].key);
  if (!options.around.empty()) {
    const NodeId id = find_node(graph, options.around, options.region);
    if (flow) request.region = flow->region_of(id);
    request.nodes = {graph.nodes[id].key};
    request.radius = options.radius;
  }
  return request;
}

Graph cut_request(const Graph& graph, const Request& request) {
  return request.from.empty() && request.to.empty() ? cut_nodes(graph, request) : cut_between(graph, request);
}

}  // namespace biopsy
