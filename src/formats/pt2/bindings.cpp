#include "formats/pt2/bindings.h"

#include <algorithm>

#include "formats/pt2/calls.h"

namespace biopsy::pt2 {
namespace {

using Runs = Binding::Runs;

/// The number of values in the argument at this position.
size_t length_of_argument(const Call& call, size_t position) {
  return position < call.arguments.size() ? call.arguments[position].slot_count : 0;
}

Binding bind_by_position(const Graph& graph, const Node& node, RegionId body, Runs runs) {
  const Call& call = call_of(node);
  const std::vector<size_t> slots = slots_for_body(call);
  if (slots.size() != graph.regions[body].inputs.size()) return {.region = body};
  Binding binding = {.region = body, .runs = runs};
  for (const size_t slot : slots) binding.inputs.push_back({.source = node.inputs[slot]});
  for (size_t i = 0; i < call.result_count; ++i) binding.outputs.push_back({.target = node.outputs[i]});
  return binding;
}

/// The first `count` results go back into the inputs of these bodies.
void carry(const Graph& graph, const std::vector<RegionId>& bodies, size_t count, Binding& binding) {
  for (const RegionId body : bodies) {
    const std::vector<ValueId>& inputs = graph.regions[body].inputs;
    for (size_t i = 0; i < std::min({count, inputs.size(), binding.outputs.size()}); ++i) {
      binding.outputs[i].next_inputs.push_back(inputs[i]);
    }
  }
}

/// After the carried values come those that are taken a slice at a time, and the results that are stacked.
void slice_and_stack(size_t carried, size_t sliced, Binding& binding) {
  for (size_t i = carried; i < std::min(carried + sliced, binding.inputs.size()); ++i) binding.inputs[i].slice_axis = 0;
  for (size_t i = carried; i < binding.outputs.size(); ++i) binding.outputs[i].stacked = true;
}

Binding bind_body(const Graph& graph, const Node& node, RegionId body) {
  const std::string_view op = higher_order_name(node);
  const Call& call = call_of(node);
  if (op == "cond") return bind_by_position(graph, node, body, Runs::kMaybe);
  if (op == "wrap_with_set_grad_enabled") return bind_by_position(graph, node, body, Runs::kOnce);
  // The casts inside autocast are implicit, so that body means something else by itself.
  if (op == "wrap_with_autocast") return bind_by_position(graph, node, body, Runs::kAsHelper);
  if (!is_one_of(op, "while_loop scan map_impl")) return {.region = body};

  Binding binding = bind_by_position(graph, node, body, Runs::kRepeatedly);
  const std::vector<RegionId> bodies = bodies_of(node);
  if (op == "map_impl") {
    slice_and_stack(0, length_of_argument(call, 1), binding);
  } else if (op == "scan") {
    carry(graph, bodies, length_of_argument(call, 1), binding);
    slice_and_stack(length_of_argument(call, 1), length_of_argument(call, 2), binding);
  } else if (body == bodies.front()) {
    binding.runs = Runs::kAsHelper;
    binding.outputs = {{.steers = true}};
  } else {
    carry(graph, bodies, length_of_argument(call, 2), binding);
  }
  return binding;
}

}  // namespace

void add_bindings(const Graph& graph, const Node& node, Facts& facts) {
  for (const RegionId body : bodies_of(node)) facts.bindings.push_back(bind_body(graph, node, body));
  const Call& call = call_of(node);
  // What comes before the bodies is a condition.
  for (size_t slot = 0; slot < call.operand_count; ++slot) facts.operands[slot].role = Role::kStructure;
  for (const size_t slot : slots_for_body(call)) facts.operands[slot].role = Role::kForwarded;
}

}  // namespace biopsy::pt2
