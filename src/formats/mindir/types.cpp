#include "formats/mindir/types.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/limits.h"

namespace biopsy::mindir_io {
namespace {

using enum DType;

// By number. float64 has two, of which the exporter uses the first.
constexpr std::array kDTypes = {kUnknown, kFloat32, kUint8,     kInt8,       kUint16,   kInt16,
                                kInt32,   kInt64,   kString,    kBool,       kFloat16,  kFloat64,
                                kUint32,  kUint64,  kComplex64, kComplex128, kBfloat16, kFloat64};
constexpr int64_t kAnySize = -1;
constexpr int64_t kAnyRank = -2;

/// Leaves out every name.
void copy_type(const AttributeProto& from, AttributeProto& to) {
  to.set_type(from.type());
  for (const TensorProto& tensor : from.tensors()) {
    TensorProto& copy = *to.add_tensors();
    copy.set_data_type(tensor.data_type());
    *copy.mutable_dims() = tensor.dims();
  }
  for (const AttributeProto& item : from.values()) copy_type(item, *to.add_values());
  if (!from.has_seq_info()) return;
  auto& info = *to.mutable_seq_info();
  info.set_is_dyn_len(from.seq_info().is_dyn_len());
  if (from.seq_info().has_tuple_elem_item())
    copy_type(from.seq_info().tuple_elem_item(), *info.mutable_tuple_elem_item());
}

bool names_something(const AttributeProto& type) {
  return type.has_s() || type.type() == AttributeProto::DICT || std::ranges::any_of(type.values(), names_something);
}

}  // namespace

DType decode_dtype(int32_t number) { return number > 0 && number < std::ssize(kDTypes) ? kDTypes[number] : kUnknown; }

int32_t encode_dtype(DType dtype) {
  const auto* found = std::ranges::find(kDTypes, dtype);
  if (found == kDTypes.end()) fail("MindIR has no type {}", name_of(dtype));
  return static_cast<int32_t>(found - kDTypes.begin());
}

Type decode_type(const TensorProto& proto) {
  limits::check_rank(proto.dims_size());
  Type type = Type::tensor(decode_dtype(proto.data_type()), {proto.dims().begin(), proto.dims().end()});
  if (std::ranges::contains(proto.dims(), kAnyRank)) type.dims.reset();
  return type;
}

void encode_type(const Type& type, TensorProto& proto) {
  proto.set_data_type(encode_dtype(type.dtype));
  if (!type.dims) return proto.add_dims(kAnyRank);
  for (const Dim& dim : *type.dims) proto.add_dims(dim.known() ? dim.size : kAnySize);
}

Value declared_value(const AttributeProto& proto) {
  const auto of = [](Type type, Form form) { return Value{.type = std::move(type), .origin = ValueOrigin{form}}; };
  const bool has_tensor = !proto.tensors().empty();
  if (proto.type() == AttributeProto::UNDEFINED) return {};
  if (proto.type() == AttributeProto::UMONAD) return of({.kind = Type::Kind::kToken}, Form::kUMonad);
  if (proto.type() == AttributeProto::IOMONAD) return of({.kind = Type::Kind::kToken}, Form::kIoMonad);
  if (proto.type() == AttributeProto::TENSORS && has_tensor) return of(decode_type(proto.tensors(0)), Form::kTensor);
  if (proto.type() == AttributeProto::SCALAR && has_tensor) {
    const DType dtype = decode_dtype(proto.tensors(0).data_type());
    if (dtype != kUnknown && dtype != kString) return of(Type::tensor(dtype, {}), Form::kScalar);
  }
  Type type = {.kind = is_sequence(proto) ? Type::Kind::kTuple : Type::Kind::kHandle};
  if (is_sequence(proto)) {
    for (const AttributeProto& item : proto.values()) type.elements.push_back(declared_value(item).type);
  }
  return {.type = std::move(type), .origin = ValueOrigin{.declared = &proto}};
}

void declare(const Value& value, AttributeProto& proto) {
  const ValueOrigin origin = origin_of(value);
  if (origin.form == Form::kUMonad) return proto.set_type(AttributeProto::UMONAD);
  if (origin.form == Form::kIoMonad) return proto.set_type(AttributeProto::IOMONAD);
  if (origin.declared != nullptr && !names_something(*origin.declared)) return copy_type(*origin.declared, proto);
  if (value.type.kind != Type::Kind::kTensor || value.type.dtype == kUnknown) return;
  const bool is_scalar = origin.form == Form::kScalar;
  proto.set_type(is_scalar ? AttributeProto::SCALAR : AttributeProto::TENSORS);
  // The exporter gives a scalar one dimension of size 0.
  encode_type(is_scalar ? Type::tensor(value.type.dtype, {0}) : value.type, *proto.add_tensors());
}

void declare(const Value& value, ValueInfoProto& proto) {
  AttributeProto type;
  declare(value, type);
  if (type.type() == AttributeProto::UMONAD) proto.set_denotation("UMonadType");
  if (type.type() == AttributeProto::IOMONAD) proto.set_denotation("IOMonadType");
  if (type.type() == AttributeProto::TENSORS) {
    *proto.mutable_tensor() = type.tensors();
  } else if (type.has_type()) {
    *proto.mutable_attr_info() = type;
  }
}

bool has_fixed_elements(const AttributeProto& type) {
  return is_sequence(type) && !type.values().empty() && !type.seq_info().is_dyn_len();
}

bool is_sequence(const AttributeProto& proto) {
  return proto.type() == AttributeProto::TUPLE || proto.type() == AttributeProto::LIST;
}

bool is_monad(const AttributeProto& proto) {
  return proto.type() == AttributeProto::UMONAD || proto.type() == AttributeProto::IOMONAD;
}

}  // namespace biopsy::mindir_io
