// The values of attributes and Constant nodes.
#pragma once

#include <optional>

#include "formats/mindir/tensors.h"

namespace biopsy::mindir_io {

/// `proto` is in the current encoding. A dict becomes a list of key and value pairs, so that its keys are content.
Attribute read_attribute(const AttributeProto& proto, const Source& source, TensorReader& tensors);
void write_attribute(const Attribute& attribute, bool faithful, TensorWriter& tensors, AttributeProto& proto);

/// A tensor, a number, a row of numbers or a monad as a constant. Nothing for any other value.
std::optional<Value> read_constant(const AttributeProto& proto, TensorReader& tensors);
void write_constant(const Value& value, TensorWriter& tensors, AttributeProto& proto);

/// What a monad that starts a chain holds, so that a cut copies it as it does any constant.
Tensor monad_data();

}  // namespace biopsy::mindir_io
