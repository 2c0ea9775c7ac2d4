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
    "self other value fill_value min max min_val max_val s alpha beta threshold element test_element scalar "
    "padding_value ignore_index";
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

AttributeRole role_of_integer(const Node& node, const Argument& argument, int64_t number) {
  if (is_custom(node) || is_size_arithmetic(node) || argument.tag.contains("bool")) return AttributeRole::kKeep;
  // Calibrated, though as small as a setting. This is the one role that spares no well-known number.
  if (argument.name.contains("zero_point")) return AttributeRole::kVocabulary;
  if (aten_name(node).starts_with("sym_constrain")) return AttributeRole::kKeep;
  if (is_one_of(argument.name, kExtents)) return AttributeRole::kExtent;
  if (!is_one_of(argument.name, kScalarOperands)) return AttributeRole::kKeep;
  return number < 0 ? AttributeRole::kNegative : AttributeRole::kPositive;
}

AttributeRole role_of_integers(const Node& node, const Argument& argument, size_t count) {
  constexpr size_t kLongestSetting = 16;
  if (is_custom(node)) return count <= kLongestSetting ? AttributeRole::kKeep : AttributeRole::kOpaque;
  if (argument.name == "scalars") return AttributeRole::kLearned;
  return is_one_of(argument.name, kExtents) ? AttributeRole::kExtent : AttributeRole::kKeep;
}

/// Other numbers here would give a result of another shape.
bool decides_a_shape(const Node& node, const Argument& argument) {
  const std::string_view op = aten_name(node);
  return op == "arange" || (op.contains("upsample") && argument.name.starts_with("scale"));
}

AttributeRole role_of_literal(const Node& node, const Argument& argument, const AttributeValue& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return role_of_string(node, argument, *text);
  if (const auto* number = std::get_if<int64_t>(&value)) return role_of_integer(node, argument, *number);
  if (const auto* numbers = std::get_if<Shape>(&value)) return role_of_integers(node, argument, numbers->size());
  if (holds_fractions(value)) return decides_a_shape(node, argument) ? AttributeRole::kKeep : AttributeRole::kTunable;
  if (const auto* rows = std::get_if<std::vector<Attribute>>(&value)) {
    AttributeRole role = AttributeRole::kKeep;
    for (const Attribute& row : *rows) role = more_private(role, role_of_literal(node, argument, row.value));
    return role;
  }
  const bool has_content = !std::holds_alternative<std::monostate>(value) && !std::holds_alternative<RegionRefs>(value);
  return has_content ? AttributeRole::kOpaque : AttributeRole::kKeep;
}

/// As in `table[27751]`. By the rule for tensors, a pick from an activation may stay if it is small.
bool is_private_index(const Graph& graph, const Node& node, const Attribute& attribute) {
  constexpr int64_t kSmall = 1024;
  const auto* index = std::get_if<int64_t>(&attribute.value);
  const ValueId table = node.input(0);
  if (index == nullptr || table == kNone || is_custom(node)) return false;
  if (!is_one_of(attribute.name, "index padding_idx") || (*index >= -1 && *index <= 2)) return false;
  if (*index == size_along(graph, table, bounded(node.get<int64_t>("dim", 0), INT32_MIN)) - 1) return false;
  const bool is_learned = graph.values[table].data && is_float(graph.values[table].type.dtype);
  return is_learned || *index > kSmall || *index < -kSmall;
}

}  // namespace

AttributeRole attribute_role(const Graph& graph, const Node& node, const Attribute& attribute) {
  if (is_private_index(graph, node, attribute)) return AttributeRole::kIndices;
  // The rows of a list of lists have no origin, and their whole list has decided for them.
  const auto* argument = origin_as<Argument>(attribute.origin);
  return argument != nullptr ? role_of_literal(node, *argument, attribute.value) : AttributeRole::kKeep;
}

}  // namespace biopsy::pt2
