// A node's operator and arguments by name.
#pragma once

#include <span>

#include "formats/pt2/source.h"

namespace biopsy::pt2 {

/// `Node::op` for a target: "aten.add_.Tensor" for "torch.ops.aten.add_.Tensor".
std::string op_for(const std::string& target);

/// "add_" for that node. Empty unless it is one of ATen's, or of the primitives behind them.
std::string_view aten_name(const Node& node);
/// The same for its functional form: "add".
std::string_view functional_name(const Node& node);

/// "cond". Empty for any but a higher-order operator.
std::string_view higher_order_name(const Node& node);

/// Whether it computes with Python numbers, as sizes are.
bool is_size_arithmetic(const Node& node);
bool is_custom(const Node& node);

/// What an argument of this tag refers to, if it refers to values at all.
std::optional<Form> form_of_tag(const std::string& tag);

std::span<const ValueId> operands_of(const Node& node, const Argument& argument);
/// Null if the anonymiser has dropped it, or if the argument has no literals.
const AttributeValue* literal_of(const Node& node, const Argument& argument);

std::vector<RegionId> bodies_of(const Node& node);
/// The slots that follow the last body, which a higher-order operator passes on to it.
std::vector<size_t> slots_for_body(const Call& call);

}  // namespace biopsy::pt2
