#include "data/truth_values.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "graph/generate.h"
#include "graph/roles.h"

namespace biopsy {
namespace {

/// Visits values once each, in no particular order.
class Frontier {
 public:
  explicit Frontier(ValueId start) { add({start}); }

  void add(const std::vector<ValueId>& values) {
    for (const ValueId id : values) {
      if (id != kNone && seen_.insert(id).second) pending_.push_back(id);
    }
  }
  bool has_seen(ValueId id) const { return seen_.contains(id); }
  bool empty() const { return pending_.empty(); }
  ValueId take() {
    const ValueId id = pending_.back();
    pending_.pop_back();
    return id;
  }

 private:
  std::set<ValueId> seen_;
  std::vector<ValueId> pending_;
};

/// The nodes that take the value as an operand, each with the operand's position.
std::vector<std::pair<NodeId, size_t>> operand_uses(const Dataflow& flow, ValueId value) {
  std::vector<std::pair<NodeId, size_t>> uses;
  for (const NodeId reader : flow.readers(value)) {
    const std::vector<ValueId>& operands = flow.graph().nodes[reader].inputs;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] == value && flow.facts(reader).operands[i].role != Role::kShapeOnly) uses.emplace_back(reader, i);
    }
  }
  return uses;
}

bool has_role(const Facts& facts, Role role) { return std::ranges::contains(facts.operands, role, &Use::role); }

/// Models remove a score from a softmax by giving it -10000 or less.
bool is_mask_fill(const Tensor& tensor) {
  constexpr double kWeakestFill = -1e3;
  constexpr uint64_t kEnoughToTell = 16;
  const auto is_fill = [](double number) { return number <= kWeakestFill; };
  return is_float(tensor.dtype) && std::ranges::any_of(tensor.numbers(0, kEnoughToTell), is_fill);
}

}  // namespace

TruthValues::TruthValues(const Dataflow& flow) : flow_(flow), graph_(flow.graph()), copies_(graph_.values.size()) {
  for (ValueId copy = 0; const std::vector<ValueId>& sources : find_sources(flow)) {
    for (const ValueId source : sources) copies_[source].push_back(copy);
    ++copy;
  }
}

bool TruthValues::holds_them(ValueId input) const {
  const Value& value = graph_.values[input];
  if (value.type.dtype == DType::kBool) return true;
  if (!is_integer(value.type.dtype) || bit_width(value.type.dtype) < 8 || value.quantization) return false;
  bool is_asked = false;
  for (Frontier frontier(input); !frontier.empty();) {
    const ValueId id = frontier.take();
    frontier.add(copies_[id]);
    for (const auto& [reader, operand] : operand_uses(flow_, id)) {
      const Facts& facts = flow_.facts(reader);
      const Node& node = graph_.nodes[reader];
      const Role role = facts.operands[operand].role;
      if (role != Role::kMask && role != Role::kForwarded) return false;
      if (!facts.bindings.empty() || node.output(0) == kNone) continue;
      const DType result = graph_.values[node.output(0)].type.dtype;
      const bool selects = role == Role::kMask && node.inputs.size() > 1;
      if (selects || result == DType::kBool) {
        is_asked = true;
      } else if (is_float(result)) {
        return false;
      } else {
        frontier.add(node.outputs);
      }
    }
  }
  return is_asked;
}

/// Names settle it where there are any. Otherwise the truth values are followed until they meet the network's numbers.
bool TruthValues::is_mask(ValueId input) const {
  static const RE2 mask_name("(?i)mask", RE2::Latin1);
  if (RE2::PartialMatch(graph_.values[input].name, mask_name)) return true;
  for (Frontier frontier(input); !frontier.empty();) {
    const ValueId id = frontier.take();
    frontier.add(copies_[id]);
    for (const auto& [reader, operand] : operand_uses(flow_, id)) {
      if (treats_as_mask(reader, operand)) return true;
      const Node& node = graph_.nodes[reader];
      const auto is_other_signal = [&](ValueId other) {
        return !frontier.has_seen(other) && flow_.stage(other) == Stage::kData && is_signal(graph_.values[other]);
      };
      if (std::ranges::any_of(flow_.reads(reader), is_other_signal) || node.output(0) == kNone) continue;
      // The positions of the true elements are good indices, whichever they are.
      const bool lists_positions =
          flow_.facts(reader).decides && graph_.values[node.output(0)].type.dtype != DType::kBool;
      if (!lists_positions) frontier.add(node.outputs);
    }
  }
  return false;
}

bool TruthValues::treats_as_mask(NodeId node, size_t operand) const {
  const Facts& facts = flow_.facts(node);
  const Use& use = facts.operands[operand];
  const bool is_attention =
      use.role == Role::kMask && has_role(facts, Role::kData) && !has_role(facts, Role::kForwarded);
  // A count of the true elements divides a sum, or numbers the positions.
  const bool is_counted = has_domain(use) || use.role == Role::kIndex;
  return is_attention || is_counted || holds_mask_fill(node, 0);
}

/// In an attribute, in an operand, or in what makes an operand without data, as by expanding a constant.
bool TruthValues::holds_mask_fill(NodeId node, int depth) const {
  constexpr int kDeepest = 3;
  for (const Attribute& attribute : graph_.nodes[node].attributes) {
    if (const std::optional<Tensor> tensor = as_tensor(attribute.value); tensor && is_mask_fill(*tensor)) return true;
  }
  return std::ranges::any_of(graph_.nodes[node].inputs, [&](ValueId id) {
    if (id == kNone || flow_.stage(id) == Stage::kData) return false;
    if (graph_.values[id].data) return is_mask_fill(*graph_.values[id].data);
    return depth < kDeepest && flow_.producer(id) != kNone && holds_mask_fill(flow_.producer(id), depth + 1);
  });
}

Tensor with_both_values(Tensor tensor) {
  constexpr uint64_t kEnoughToTell = 64;
  const std::vector<double> start = tensor.numbers(0, kEnoughToTell);
  if (start.size() < 2 || std::ranges::contains(start, 1 - start[0])) return tensor;
  return starting_with(std::move(tensor), {1 - start[0]});
}

}  // namespace biopsy
