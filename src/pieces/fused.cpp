#include "pieces/fused.h"

#include <algorithm>
#include <unordered_set>

#include "cut/piece.h"
#include "cut/selection.h"

namespace biopsy {
namespace {

const std::string* kernel_of(const Graph& graph, NodeId node, const Kernels& kernels) {
  for (const ValueId id : graph.nodes[node].outputs) {
    if (id == kNone) continue;
    if (const auto found = kernels.find(graph.values[id].name); found != kernels.end()) return &found->second;
  }
  return nullptr;
}

}  // namespace

std::vector<FusedGroup> fused_groups(const Dataflow& flow, const Kernels& kernels) {
  const Graph& graph = flow.graph();
  std::vector<FusedGroup> groups;
  for (const NodeId last : graph.main().nodes) {
    const std::string* kernel = kernel_of(graph, last, kernels);
    if (kernel == nullptr || graph.is_constant(graph.nodes[last])) continue;
    std::vector<NodeId> nodes = {last};
    std::unordered_set<NodeId> seen = {last, kNone};
    for (size_t next = 0; next < nodes.size(); ++next) {
      for (const ValueId id : flow.reads(nodes[next])) {
        const NodeId producer = flow.producer(id);
        if (flow.stage(id) == Stage::kConstant || !seen.insert(producer).second) continue;
        if (kernel_of(graph, producer, kernels) == nullptr) nodes.push_back(producer);
      }
    }
    std::ranges::sort(nodes.begin() + 1, nodes.end(), std::greater(), [&](NodeId id) { return flow.position(id); });
    std::ranges::reverse(nodes);
    groups.push_back({std::move(nodes), *kernel});
  }
  return groups;
}

Graph cut_group(const Dataflow& flow, const std::vector<NodeId>& nodes) {
  if (nodes.size() == 1) return cut_piece(flow, nodes[0]);
  Selection selection = select_nodes(flow, nodes);
  if (selection.outputs)
    std::erase_if(*selection.outputs, [&](ValueId id) { return flow.producer(id) != nodes.back(); });
  return cut(flow, selection);
}

}  // namespace biopsy
