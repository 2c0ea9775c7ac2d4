#include "anonymize/index_arithmetic.h"

#include <algorithm>

#include "graph/format.h"

namespace biopsy {
namespace {

/// Far enough for a few sums with a cast or a reshape between them.
constexpr int kReach = 12;

bool are_plain_ids(const Dataflow& flow, ValueId value, int& steps) {
  const NodeId id = value == kNone ? kNone : flow.producer(value);
  if (id == kNone || flow.graph().values[value].data) return true;
  const Facts& facts = flow.facts(id);
  if (++steps > kReach || facts.subtracts || facts.decides || facts.literal == Role::kNonZero) return false;
  const std::vector<ValueId>& operands = flow.graph().nodes[id].inputs;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Role role = facts.operands[i].role;
    if (role == Role::kStructure || role == Role::kIndex) continue;
    const bool is_linear = role == Role::kForwarded || role == Role::kAddend || role == Role::kFactor;
    if (!is_linear || !are_plain_ids(flow, operands[i], steps)) return false;
  }
  return true;
}

/// The value of which this is only another shape or type.
ValueId without_moves(const Dataflow& flow, ValueId value) {
  const auto count_in = [&](ValueId id) {
    return flow.graph().values[id].type.static_shape().transform(element_count);
  };
  for (int step = 0; step < kReach && value != kNone && flow.producer(value) != kNone; ++step) {
    const std::vector<Use>& uses = flow.facts(flow.producer(value)).operands;
    const ValueId source = flow.graph().nodes[flow.producer(value)].input(0);
    if (source == kNone || uses[0].role != Role::kForwarded || count_in(source) != count_in(value)) break;
    if (!std::ranges::all_of(uses | std::views::drop(1), [](const Use& use) { return use.role == Role::kStructure; }))
      break;
    value = source;
  }
  return value;
}

}  // namespace

bool are_others_plain_ids(const Dataflow& flow, NodeId node, ValueId except) {
  int steps = 0;
  return std::ranges::all_of(flow.graph().nodes[node].inputs,
                             [&](ValueId other) { return other == except || are_plain_ids(flow, other, steps); });
}

std::map<std::pair<NodeId, size_t>, Role> find_free_starts(const Dataflow& flow) {
  const Graph& graph = flow.graph();
  std::map<std::pair<NodeId, size_t>, Role> roles;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    const auto is_computed = [&](ValueId value) { return value != kNone && !graph.values[value].data; };
    if (std::ranges::count_if(node.inputs, is_computed) == 0 ||
        !std::ranges::contains(flow.facts(id).operands, Role::kStructure, &Use::role))
      continue;
    const std::vector<Window> windows = graph.format->windows(graph, node);
    if (windows.empty() || windows[0].start.operand == kNone) continue;
    const ValueId given = node.input(windows[0].start.operand);
    const ValueId start = without_moves(flow, given);
    if (!is_computed(start) || flow.stage(start) == Stage::kShape) continue;
    const auto free = [&](const Window& window) { roles[{id, window.start.operand}] = Role::kIndex; };
    if (!windows[0].end.exists()) {
      const auto is_of_this_operand = [&](const Window& window) {
        return window.start.operand == windows[0].start.operand;
      };
      const auto count = static_cast<uint64_t>(std::ranges::count_if(windows, is_of_this_operand));
      if (graph.values[given].type.static_shape().transform(element_count) == count)
        std::ranges::for_each(windows, free);
      continue;
    }
    const ValueId end =
        windows[0].end.operand == kNone ? kNone : without_moves(flow, node.input(windows[0].end.operand));
    const NodeId sum = end == kNone ? kNone : flow.producer(end);
    if (sum == kNone || flow.facts(sum).subtracts) continue;
    // Another reader of the sum could take it for anything.
    const auto is_only_an_end = [&](NodeId reader) {
      return flow.facts(reader).glue || !graph.format->windows(graph, graph.nodes[reader]).empty();
    };
    if (flow.readers(end).size() > 1 && !std::ranges::all_of(flow.readers(end), is_only_an_end)) continue;
    const std::vector<ValueId>& addends = graph.nodes[sum].inputs;
    for (size_t i = 0; i < addends.size(); ++i) {
      if (flow.facts(sum).operands[i].role != Role::kAddend || without_moves(flow, addends[i]) != start) continue;
      roles[{sum, i}] = Role::kShapeOnly;
      free(windows[0]);
      break;
    }
  }
  return roles;
}

}  // namespace biopsy
