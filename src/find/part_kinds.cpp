#include "find/part_kinds.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "cut/piece.h"
#include "cut/selection.h"
#include "oracle/arithmetic.h"
#include "oracle/rounding.h"

namespace biopsy {
namespace {

/// Whether the node gives the same alone as in its place.
bool can_run_alone(const Dataflow& flow, NodeId node) {
  const auto is_plain_data = [&](ValueId id) {
    const Value& value = flow.graph().values[id];
    return !value.is_state && value.type.is_data();
  };
  const std::vector<ValueId> results = used_results(flow, node);
  return !draws_random_numbers(flow, node) && !results.empty() && std::ranges::all_of(results, is_plain_data) &&
         std::ranges::all_of(flow.reads(node), is_plain_data) && !only_prepares_constants(flow, node) &&
         !obstacle_to_piece(flow, node);
}

/// The nodes inside a region are judged there.
bool stands_alone(const Dataflow& flow, NodeId node) {
  return flow.facts(node).bindings.empty() && can_run_alone(flow, node);
}

/// What lies between a quantising node and the dequantising ones before it. Empty if that is no group.
std::vector<NodeId> group_before(const Dataflow& flow, NodeId quantizer) {
  constexpr size_t kLargest = 12;
  std::vector<NodeId> nodes = {quantizer};
  bool has_start = false;
  for (size_t next = 0; next < nodes.size(); ++next) {
    if (dequantizes(flow, nodes[next])) {
      has_start = true;
      continue;
    }
    for (const ValueId value : flow.reads(nodes[next])) {
      const NodeId producer = flow.producer(value);
      if (producer == kNone || flow.stage(value) != Stage::kData || std::ranges::contains(nodes, producer)) continue;
      if (nodes.size() == kLargest || quantizes(flow, producer) || !stands_alone(flow, producer)) return {};
      nodes.push_back(producer);
    }
  }
  if (!has_start) return {};
  std::ranges::rotate(nodes, nodes.begin() + 1);
  return nodes;
}

/// A product says how many terms it has. A reduction has that many times fewer results than operands.
bool has_long_sums(const Dataflow& flow, NodeId node) {
  constexpr uint64_t kMostTerms = 128;
  const auto count_of = [&](ValueId id) { return element_count(flow.graph().values[id].type.nominal_shape()); };
  const uint64_t results = count_of(used_results(flow, node)[0]);
  const auto is_long = [&](const Use& use) {
    return use.role == Role::kKernel && std::cmp_greater(use.extent, kMostTerms);
  };
  const ValueId first = flow.graph().nodes[node].input(0);
  const bool reduces = !flow.facts(node).exact && first != kNone && count_of(first) > kMostTerms * results;
  return reduces || std::ranges::any_of(flow.facts(node).operands, is_long);
}

/// A node that prepares a constant comes with the part, and what that computes need not be exact.
bool is_plain_operand(const Dataflow& flow, ValueId operand) {
  std::vector<ValueId> pending = {operand};
  std::unordered_set<NodeId> seen = {kNone};
  while (!pending.empty()) {
    const ValueId id = pending.back();
    pending.pop_back();
    const Value& value = flow.graph().values[id];
    if (flow.stage(id) != Stage::kConstant || value.data || !is_float(value.type.dtype)) continue;
    const NodeId helper = flow.producer(id);
    if (!seen.insert(helper).second) continue;
    if (!flow.facts(helper).exact) return false;
    pending.append_range(flow.reads(helper));
  }
  return true;
}

}  // namespace

std::vector<Part> quantized_groups(const Dataflow& flow) {
  std::vector<Part> groups;
  for (const NodeId node : running_order(flow)) {
    if (!stands_alone(flow, node)) continue;
    const std::vector<ValueId> results = used_results(flow, node);
    const Value& result = flow.graph().values[results[0]];
    if (result.quantization && is_integer(result.type.dtype)) {
      groups.push_back({{node}, results});
    } else if (quantizes(flow, node)) {
      if (std::vector<NodeId> nodes = group_before(flow, node); !nodes.empty()) groups.push_back({nodes, results});
      if (quantizes_exactly(flow, node)) groups.push_back({{node}, results});
    }
  }
  return groups;
}

std::vector<NodeId> float_nodes(const Dataflow& flow, const std::vector<Part>& groups) {
  std::unordered_set<NodeId> grouped;
  for (const Part& group : groups) grouped.insert_range(group.nodes);
  std::vector<NodeId> nodes = running_order(flow);
  std::erase_if(nodes, [&](NodeId id) {
    const Facts& facts = flow.facts(id);
    const bool quantizes_itself = facts.measured_scale != kNone;
    return grouped.contains(id) || quantizes_itself || arithmetic_of(flow, id).is_quantized() ||
           !stands_alone(flow, id);
  });
  return nodes;
}

std::vector<Part> single_nodes(const Dataflow& flow) {
  std::vector<Part> parts;
  for (const NodeId node : running_order(flow)) {
    if (can_run_alone(flow, node) && flow.graph().nodes[node].callee == kNone)
      parts.push_back({{node}, used_results(flow, node)});
  }
  return parts;
}

std::vector<Part> nodes_with_plain_operands(const Dataflow& flow, const Precision& device) {
  std::vector<Part> parts;
  for (const NodeId node : float_nodes(flow, {})) {
    if (device.rounds_sums && has_long_sums(flow, node)) continue;
    const auto is_plain = [&](ValueId id) { return is_plain_operand(flow, id); };
    if (std::ranges::all_of(flow.reads(node), is_plain)) parts.push_back({{node}, used_results(flow, node)});
  }
  return parts;
}

Part with_readers(const Dataflow& flow, const Part& part) {
  constexpr size_t kReaders = 6;  // A zero of the other sign counts only if one of these makes it a wrong number.
  std::vector<NodeId> readers = nearest_descendants(flow, part.outputs, kReaders);
  std::erase_if(readers, [&](NodeId id) { return !stands_alone(flow, id); });
  Part wider = {.nodes = part.nodes};
  wider.nodes.append_range(readers);
  for (const NodeId id : readers) wider.outputs.append_range(used_results(flow, id));
  return wider;
}

}  // namespace biopsy
