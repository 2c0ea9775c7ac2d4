#pragma once

#include "formats/mindir/source.h"

namespace biopsy::mindir_io {

/// For TensorProto.DataType, and for the scalar members of AttributeType.
DType decode_dtype(int32_t number);
int32_t encode_dtype(DType dtype);

Type decode_type(const TensorProto& proto);
void encode_type(const Type& type, TensorProto& proto);

/// A value of the declared type, without a name.
Value declared_value(const AttributeProto& proto);
/// Leaves `proto` empty for a type that only MindSpore's own inference can give, such as a closure's.
void declare(const Value& value, AttributeProto& proto);
void declare(const Value& value, ValueInfoProto& proto);

/// These two take a type or a value.
bool is_sequence(const AttributeProto& proto);
bool is_monad(const AttributeProto& proto);

/// Whether the type is a tuple or list whose elements can be told apart.
bool has_fixed_elements(const AttributeProto& type);

}  // namespace biopsy::mindir_io
