// Export folds the numbers and strings of the user's Python into the nodes, beside the operators' own settings.
#include <re2/re2.h>

#include "formats/operator_table.h"
#include "formats/pt2/calls.h"
#include "formats/pt2/literals.h"
#include "formats/pt2/operators.h"
#include "formats/pt2/types.h"

namespace biopsy::pt2 {
namespace {

constexpr std::string_view kExtents =
    "size shape sizes normalized_shape output_size split_size split_sizes start end length index k n m groups "
    "num_groups group num_classes num_weights embed_dim N C HxW";
/// Arguments that a tensor could take the place of, such as a token's id in `ids == 50256`.
constexpr std::string_view kScalarOperands =
    "self other value fill_value fill s element test_element scalar scalar1 scalar2 padding_value initial x";
/// The other arguments of ATen that take any number, and are no size, exponent or setting.
constexpr std::string_view kParameters =
    "alpha beta dx spacing weight maxnorm margin scale input_scale negative_slope weight_scale scale_ih scale_hh "
    "scalars";
constexpr std::string_view kKeywords =
    "none tanh sum mean prod amax amin add multiply constant reflect replicate circular zeros same valid floor trunc "
    "ij xy left right forward backward ortho fro nuc L U reduced complete r linear lower higher midpoint nearest "
    "gels gelsy gelsd gelss gesvd gesvdj gesvda error different";

AttributeRole role_of_string(const Node& node, const Argument& argument, const std::string& text) {
  static const RE2 equation(R"([A-Za-z,. ]*(->[A-Za-z. ]*)?)");
  static const RE2 aten_operator(R"(torch\.ops\.aten\.\w+\.\w+)");
  const std::string_view op = aten_name(node);
  bool is_public = is_one_of(text, kKeywords);
  if (argument.tag == "as_operator") {
    is_public = RE2::FullMatch(text, aten_operator);
  } else if (argument.tag == "as_device" || (argument.tag == "as_string" && node.op.contains("autocast"))) {
    is_public = is_public_device(device_named(text));
  } else if (is_enumeration(argument.tag)) {
    is_public = true;  // The name of a type or a layout, which the reader has supplied.
  } else if (op.contains("assert") || op == "_print") {
    return AttributeRole::kText;
  } else if (op == "einsum") {
    is_public = RE2::FullMatch(text, equation);
  }
  return is_public ? AttributeRole::kKeep : AttributeRole::kOpaque;
}

/// Other numbers here would give a result of another shape.
bool decides_a_shape(const Node& node, const Argument& argument) {
  const std::string_view op = aten_name(node);
  return is_one_of(op, "arange range") || (op.contains("upsample") && argument.name.starts_with("scale"));
}

/// For a number or a list of them. Whatever is not named here is a size or a setting if it is whole.
AttributeRole role_of_numbers(const Node& node, const Argument& argument, const AttributeValue& value) {
  using enum AttributeRole;
  const std::string& name = argument.name;
  const std::string_view op = functional_name(node);
  const bool is_whole = !holds_fractions(value);
  if (argument.tag.contains("bool") || is_enumeration(argument.tag)) return kKeep;
  if (is_custom(node)) return !is_whole || is_short_list_of_integers(value) ? kTunable : kOpaque;
  if (decides_a_shape(node, argument) || op.starts_with("sym_constrain") || op.contains("assert")) return kKeep;
  // Calibrated, though as small as a setting. This is the one role that spares no number.
  if (name.contains("zero_point")) return kVocabulary;
  if (is_one_of(name, "padding_idx ignore_index blank")) return kIndex;
  if (is_one_of(name, "threshold lambd") && op != "softplus") return kPositive;
  if (name.ends_with("seed")) return kPositive;
  if (is_one_of(name, "min min_val low lower from")) return kLowerBound;
  if (is_one_of(name, "max max_val high upper to")) return kUpperBound;
  const bool is_single = std::holds_alternative<int64_t>(value) || std::holds_alternative<double>(value);
  if (is_single && (is_size_arithmetic(node) || is_one_of(name, kScalarOperands))) return kOperand;
  const bool spans_numbers = is_one_of(op, "linspace logspace") && is_one_of(name, "start end");
  if (!is_whole || spans_numbers || is_one_of(name, kParameters) || name == "threshold") return kTunable;
  return is_one_of(name, kExtents) ? kExtent : kKeep;
}

AttributeRole role_of_literal(const Node& node, const Argument& argument, const AttributeValue& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return role_of_string(node, argument, *text);
  if (holds_fractions(value) || std::holds_alternative<int64_t>(value) || std::holds_alternative<Shape>(value))
    return role_of_numbers(node, argument, value);
  if (const auto* rows = std::get_if<std::vector<Attribute>>(&value)) {
    AttributeRole role = AttributeRole::kKeep;
    for (const Attribute& row : *rows) role = more_private(role, role_of_literal(node, argument, row.value));
    return role;
  }
  const bool has_content = !std::holds_alternative<std::monostate>(value) && !std::holds_alternative<RegionRefs>(value);
  return has_content ? AttributeRole::kOpaque : AttributeRole::kKeep;
}

}  // namespace

AttributeRole attribute_role(const Node& node, const Attribute& attribute) {
  // The rows of a list of lists have no origin, and their whole list has decided for them.
  const auto* argument = origin_as<Argument>(attribute.origin);
  return argument != nullptr ? role_of_literal(node, *argument, attribute.value) : AttributeRole::kKeep;
}

}  // namespace biopsy::pt2
