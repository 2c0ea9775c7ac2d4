#include "pair/families.h"

#include <algorithm>

namespace biopsy::conversion {
namespace {

/// Whether the node only changes how its operand is stored.
bool recodes(const Dataflow& flow, const std::vector<std::optional<Coding>>& codings, NodeId id) {
  const Graph& graph = flow.graph();
  const Node& node = graph.nodes[id];
  const Facts& facts = flow.facts(id);
  if (node.input(0) == kNone || node.outputs.size() != 1 || node.output(0) == kNone) return false;
  if (facts.operands[0].role != Role::kForwarded || !facts.bindings.empty()) return false;
  const std::optional<Coding>& from = codings[node.input(0)];
  const std::optional<Coding>& to = codings[node.output(0)];
  if (!from || !to) return false;
  const bool has_scale_operand = from->scale_value != kNone || to->scale_value != kNone;
  if (has_scale_operand) return !facts.quantized.empty();
  if (node.inputs.size() != 1) return false;
  const bool keeps_shape = graph.values[node.input(0)].type.dims == graph.values[node.output(0)].type.dims;
  return from->dtype != to->dtype || (from != to && keeps_shape);
}

}  // namespace

Families::Families(const Dataflow& flow) : codings_(find_codings(flow)), members_(codings_.size()) {
  for (ValueId value = 0; value < std::ssize(codings_); ++value) {
    roots_.push_back(value);
    members_[value] = {value};
  }
  for (const NodeId id : flow.topological_order(kMainRegion)) {
    if (!recodes(flow, codings_, id)) continue;
    const Node& node = flow.graph().nodes[id];
    const ValueId root = roots_[node.input(0)];
    roots_[node.output(0)] = root;
    members_[root].push_back(node.output(0));
  }
}

ValueId Families::face(ValueId root) const {
  ValueId face = root;
  int widest = 0;
  for (const ValueId member : members_[root]) {
    const std::optional<Coding>& coding = codings_[member];
    if (!coding || coding->is_quantized() || bit_width(coding->dtype) < widest) continue;
    face = member;
    widest = bit_width(coding->dtype);
  }
  return face;
}

bool Families::is_entry(ValueId member, DType wide) const {
  const ValueId root = roots_[member];
  return member == root || (is_float(wide) && codings_[member]->dtype == wide && codings_[root]->dtype != wide);
}

}  // namespace biopsy::conversion
