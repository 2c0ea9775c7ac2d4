#include "measure/parts.h"

#include <algorithm>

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

Graph cut_part(const Dataflow& flow, std::vector<NodeId> nodes) {
  Selection selection = select_nodes(flow, std::move(nodes));
  if (selection.outputs) std::erase_if(*selection.outputs, [&](ValueId value) { return !is_used_data(flow, value); });
  return cut(flow, selection);
}

PartResult try_part(const Graph& part, const Recording& recorded, const Tolerance& tolerance,
                    const Comparison& comparison) {
  const auto is_recorded = [&](ValueId id) { return recorded.contains(part.values[id].key); };
  if (part.main().outputs.empty()) return {.note = "nothing reads a result of it"};
  if (!std::ranges::all_of(part.required_inputs(), is_recorded)) return {.note = "its inputs were not recorded"};

  const Dataflow flow(part);
  const RunRequest request = {.timeout_seconds = comparison.timeout_seconds};
  const RunResult actual = run_graph(comparison.runner, part, recorded, request);
  PartResult result = {.failure = actual.failure};
  if (!actual.failure) {
    result.outputs = outputs_by_key(part, actual.outputs);
    result.deviation = worst_deviation(flow, part.main().outputs, result.outputs, recorded, tolerance);
    if (result.deviation && !is_wrong(result.deviation)) return result;
  }
  // The cut itself may be to blame, as when it starts from fresh state, so the reference gets the same model.
  const RunResult expected = run_graph(comparison.reference, part, recorded, request);
  if (expected.failure) return {.note = "alone, the reference " + describe(*expected.failure)};
  result.deviation =
      worst_deviation(flow, part.main().outputs, result.outputs, outputs_by_key(part, expected.outputs), tolerance);
  return result;
}

bool has_random_node(const Dataflow& flow) {
  for (NodeId id = 0; id < std::ssize(flow.graph().nodes); ++id) {
    if (flow.facts(id).random) return true;
  }
  return false;
}

}  // namespace biopsy
