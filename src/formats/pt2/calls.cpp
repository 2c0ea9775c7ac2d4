#include "formats/pt2/calls.h"

#include <re2/re2.h>

namespace biopsy::pt2 {
namespace {

constexpr std::string_view kOperators = "torch.ops.";

std::string_view name_within(std::string_view op, std::string_view library) {
  if (!op.starts_with(library)) return "";
  op.remove_prefix(library.size());
  return op.substr(0, op.find('.'));
}

}  // namespace

std::string op_for(const std::string& target) {
  return target.starts_with(kOperators) ? target.substr(kOperators.size()) : target;
}

std::string_view aten_name(const Node& node) {
  return name_within(node.op, node.op.starts_with("prims.") ? "prims." : "aten.");
}

std::string_view functional_name(const Node& node) {
  std::string_view name = aten_name(node);
  if (name.ends_with('_') && !name.ends_with("__")) name.remove_suffix(1);
  return name;
}

std::string_view higher_order_name(const Node& node) { return name_within(node.op, "higher_order."); }

bool is_size_arithmetic(const Node& node) {
  return node.op.starts_with("_operator.") || node.op.starts_with("math.") || node.op.starts_with("torch.sym_");
}

bool is_custom(const Node& node) {
  static const RE2 standard(R"((aten|prims|quantized_decomposed|higher_order|_operator|math|torch)(\.\w+)+)");
  return !RE2::FullMatch(node.op, standard);
}

std::optional<Form> form_of_tag(const std::string& tag) {
  if (is_one_of(tag, "as_tensor as_tensors as_nested_tensors as_optional_tensor as_optional_tensors")) {
    return Form::kTensor;
  }
  if (is_one_of(tag, "as_sym_int as_sym_ints")) return Form::kInt;
  if (is_one_of(tag, "as_sym_float as_sym_floats")) return Form::kFloat;
  if (is_one_of(tag, "as_sym_bool as_sym_bools")) return Form::kBool;
  return std::nullopt;
}

std::span<const ValueId> operands_of(const Node& node, const Argument& argument) {
  return std::span(node.inputs).subspan(argument.first_slot, argument.slot_count);
}

const AttributeValue* literal_of(const Node& node, const Argument& argument) {
  for (const Attribute& attribute : node.attributes) {
    if (origin_as<Argument>(attribute.origin) == &argument) return &attribute.value;
  }
  return nullptr;
}

std::vector<RegionId> bodies_of(const Node& node) {
  std::vector<RegionId> bodies;
  for_each_region(node, [&](RegionId id) { bodies.push_back(id); });
  return bodies;
}

std::vector<size_t> slots_for_body(const Call& call) {
  std::vector<size_t> slots;
  for (const Argument& argument : call.arguments) {
    if (argument.tag == "as_graph") slots.clear();
    for (size_t i = 0; i < argument.slot_count; ++i) slots.push_back(argument.first_slot + i);
  }
  return slots;
}

}  // namespace biopsy::pt2
