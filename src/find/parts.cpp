#include "find/parts.h"

#include <algorithm>
#include <unordered_set>

#include "cut/selection.h"

namespace biopsy {
namespace {

bool is_used_data(const Dataflow& flow, ValueId value) {
  if (value == kNone) return false;
  const Type& type = flow.graph().values[value].type;
  return (type.is_data() || type.kind == Type::Kind::kUnknown) &&
         (!flow.readers(value).empty() || flow.output_position(value) != kNone);
}

}  // namespace

std::vector<NodeId> running_order(const Dataflow& flow) {
  const Graph& graph = flow.graph();
  const auto follows_its_producers = [&](NodeId id) {
    return std::ranges::all_of(flow.reads(id), [&](ValueId value) {
      const NodeId producer = flow.producer(value);
      return producer == kNone || graph.values[value].data || flow.position(producer) < flow.position(id);
    });
  };
  std::vector<NodeId> order = graph.main().nodes;
  if (!std::ranges::all_of(order, follows_its_producers)) order = flow.topological_order(kMainRegion);
  std::erase_if(order, [&](NodeId id) { return graph.is_constant(graph.nodes[id]); });
  return order;
}

std::vector<ValueId> used_results(const Dataflow& flow, NodeId node) {
  std::vector<ValueId> results = flow.graph().nodes[node].outputs;
  std::erase_if(results, [&](ValueId value) { return !is_used_data(flow, value); });
  return results;
}

bool only_prepares_constants(const Dataflow& flow, NodeId node) {
  const std::vector<ValueId> results = used_results(flow, node);
  return !results.empty() && std::ranges::all_of(results, [&](ValueId value) {
    return flow.stage(value) == Stage::kConstant && flow.output_position(value) == kNone;
  });
}

Case cut_part(const Case& whole, const Dataflow& flow, std::vector<NodeId> nodes) {
  Selection selection = select_nodes(flow, std::move(nodes));
  if (selection.outputs) std::erase_if(*selection.outputs, [&](ValueId value) { return !is_used_data(flow, value); });
  return whole.with(cut(flow, selection));
}

std::vector<NodeId> nearest_ancestors(const Dataflow& flow, NodeId node, size_t most) {
  std::vector<NodeId> nodes = {node};
  std::unordered_set<NodeId> seen = {node, kNone};
  for (size_t next = 0; next < nodes.size(); ++next) {
    for (const ValueId value : flow.reads(nodes[next])) {
      if (nodes.size() == most) return nodes;
      const NodeId producer = flow.producer(value);
      if (flow.stage(value) != Stage::kConstant && seen.insert(producer).second) nodes.push_back(producer);
    }
  }
  return nodes;
}

std::vector<NodeId> nearest_descendants(const Dataflow& flow, const std::vector<ValueId>& values, size_t most) {
  std::vector<NodeId> nodes;
  std::unordered_set<NodeId> seen;
  std::vector<ValueId> pending = values;
  for (size_t next = 0; next < pending.size(); ++next) {
    if (pending[next] == kNone) continue;
    for (const NodeId reader : flow.readers(pending[next])) {
      if (nodes.size() == most) return nodes;
      if (flow.region_of(reader) != kMainRegion || !seen.insert(reader).second) continue;
      nodes.push_back(reader);
      pending.append_range(flow.graph().nodes[reader].outputs);
    }
  }
  return nodes;
}

bool draws_random_numbers(const Dataflow& flow, NodeId node) {
  std::vector<NodeId> pending = {node};
  std::unordered_set<RegionId> met;
  for (size_t next = 0; next < pending.size(); ++next) {
    const Facts& facts = flow.facts(pending[next]);
    if (facts.random) return true;
    for (const Binding& binding : facts.bindings) {
      if (met.insert(binding.region).second) pending.append_range(flow.graph().regions[binding.region].nodes);
    }
  }
  return false;
}

}  // namespace biopsy
