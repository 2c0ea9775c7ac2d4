#include "anonymize/bounds.h"

#include <algorithm>

#include "graph/format.h"

namespace biopsy {
namespace {

class BoundTracer {
 public:
  BoundTracer(const Dataflow& flow, const GraphReadings& readings, const std::map<ValueId, Tensor>& inputs, NodeId call)
      : flow_(flow), graph_(flow.graph()), readings_(readings), inputs_(inputs), call_(call) {}

  void trace(NodeId id, const Slot& slot, int sign) {
    constexpr size_t kLongestPath = 64;
    const Node& node = graph_.nodes[id];
    if (slot.operand == kNone) {
      const auto attribute = std::ranges::find(node.attributes, slot.attribute, &Attribute::name);
      const auto data = attribute != node.attributes.end() ? as_tensor(attribute->value) : std::nullopt;
      return add({id, slot, kNone, 0, sign}, data ? &*data : nullptr);
    }
    const ValueId value = node.input(slot.operand);
    if (value == kNone) return add_rest(Origin::kModel);
    bound.path.emplace_back(id, slot.operand);
    if (inputs_.contains(value)) return add({kNone, {.element = slot.element}, value, 0, sign}, &inputs_.at(value));
    if (const auto& data = graph_.values[value].data) return add({id, slot, value, 0, sign}, &*data);
    if (bound.path.size() > kLongestPath || !trace_producer(value, slot.element, sign))
      add_rest(readings_.origins[value]);
  }

  Bound bound;

 private:
  void add(Term term, const Tensor* data) {
    if (data == nullptr || data->sparsity || data->count() > kLongestShape || term.slot.element >= data->number_count())
      return add_rest(Origin::kModel);
    term.number = data->numbers()[term.slot.element];
    bound.terms.push_back(std::move(term));
  }

  void add_rest(Origin origin) { bound.rest = std::max(bound.rest.value_or(origin), origin); }

  /// Where inference has given up, a bound is most likely one number.
  uint64_t count_in(ValueId value) const {
    return value == kNone ? 0 : graph_.values[value].type.static_shape().transform(element_count).value_or(1);
  }

  /// For what the function is given, as an operand or in an attribute that it makes a constant of.
  bool trace_call(ValueId value, size_t element, int sign) {
    if (call_ == kNone || flow_.owner(value) != graph_.nodes[call_].callee) return false;
    Slot slot = {.operand = flow_.input_position(value), .element = element};
    if (const NodeId id = flow_.producer(value); id != kNone) {
      const Node& node = graph_.nodes[id];
      const bool is_bare = node.inputs.empty() && node.attributes.size() == 1;
      const auto* parameter = is_bare ? std::get_if<ParameterRef>(&node.attributes[0].value) : nullptr;
      if (parameter != nullptr) slot.attribute = parameter->name;
    }
    if (slot.exists()) trace(call_, slot, sign);
    return slot.exists();
  }

  bool trace_producer(ValueId value, size_t element, int sign) {
    if (trace_call(value, element, sign)) return true;
    const NodeId id = flow_.producer(value);
    if (id == kNone || !flow_.facts(id).bindings.empty()) return false;
    const Node& node = graph_.nodes[id];
    const Facts& facts = flow_.facts(id);
    const auto all_operands = [&](const auto& holds) { return std::ranges::all_of(facts.operands, holds, &Use::role); };
    if (!node.inputs.empty() && all_operands([](Role role) { return role == Role::kAddend; })) {
      trace_sum(id, element, sign);
      return true;
    }
    const auto only_moves = [](Role role) {
      return role == Role::kForwarded || role == Role::kStructure || role == Role::kShapeOnly;
    };
    if (!all_operands(only_moves)) return false;
    // It passes one operand on, or joins several.
    uint64_t total = 0;
    std::optional<Slot> source;
    for (int32_t i = 0; i < std::ssize(node.inputs); ++i) {
      const uint64_t count = facts.operands[i].role == Role::kForwarded ? count_in(node.inputs[i]) : 0;
      if (element >= total && element < total + count) source = {.operand = i, .element = element - total};
      total += count;
    }
    if (!source || total != count_in(value)) return false;
    trace(id, *source, sign);
    return true;
  }

  void trace_sum(NodeId id, size_t element, int sign) {
    const Node& node = graph_.nodes[id];
    const int later_sign = flow_.facts(id).subtracts ? -sign : sign;
    for (int32_t i = 0; i < std::ssize(node.inputs); ++i) {
      const Slot addend = {.operand = i, .element = count_in(node.inputs[i]) > 1 ? element : 0};
      trace(id, addend, i == 0 ? sign : later_sign);
    }
    for (const Attribute& attribute : node.attributes) {
      if (graph_.format->attribute_role(graph_, node, attribute) == AttributeRole::kOperand)
        trace(id, {.attribute = attribute.name}, later_sign);
    }
  }

  const Dataflow& flow_;
  const Graph& graph_;
  const GraphReadings& readings_;
  const std::map<ValueId, Tensor>& inputs_;
  NodeId call_;
};

}  // namespace

double Bound::known_sum() const {
  double sum = 0;
  for (const Term& term : terms) sum += term.sign * term.number;
  return sum;
}

Bound trace_bound(const Dataflow& flow, const GraphReadings& readings, const std::map<ValueId, Tensor>& inputs,
                  const BoundPlace& place) {
  BoundTracer tracer(flow, readings, inputs, place.call);
  if (place.slot.exists()) tracer.trace(place.node, place.slot, 1);
  return std::move(tracer.bound);
}

}  // namespace biopsy
