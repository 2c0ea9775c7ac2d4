#pragma once

#include "formats/operator_table.h"

namespace biopsy::onnx_io {

/// Standard operators and onnxruntime's, by name alone. Where two domains share a name, they share its first operands.
const OperatorTable& operand_roles();

/// Whether the domain is one of those in which onnxruntime keeps its own operators.
bool is_runtime_domain(std::string_view domain);

}  // namespace biopsy::onnx_io
