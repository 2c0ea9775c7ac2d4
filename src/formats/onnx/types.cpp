#include "formats/onnx/types.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/limits.h"

namespace biopsy::onnx_io {
namespace {

using enum DType;

// Indexed by TensorProto.DataType.
constexpr std::array kDTypes = {kUnknown,        kFloat32,    kUint8,          kInt8,       kUint16,    kInt16,
                                kInt32,          kInt64,      kString,         kBool,       kFloat16,   kFloat64,
                                kUint32,         kUint64,     kComplex64,      kComplex128, kBfloat16,  kFloat8E4M3FN,
                                kFloat8E4M3FNUZ, kFloat8E5M2, kFloat8E5M2FNUZ, kUint4,      kInt4,      kFloat4E2M1,
                                kFloat8E8M0,     kUint2,      kInt2,           kFloat6E2M3, kFloat6E3M2};

template <typename TensorType>
Type decode_tensor_type(Type::Kind kind, const TensorType& proto) {
  Type type = {.kind = kind, .dtype = decode_dtype(proto.elem_type())};
  if (type.dtype == kUnknown) type.newer_dtype = proto.elem_type();
  if (!proto.has_shape()) return type;
  limits::check_rank(proto.shape().dim_size());
  std::vector<Dim> dims;
  dims.reserve(proto.shape().dim_size());
  for (const auto& dim : proto.shape().dim()) {
    dims.push_back(
        {.size = dim.has_dim_value() ? std::max<int64_t>(dim.dim_value(), -1) : -1, .symbol = dim.dim_param()});
  }
  type.dims = std::move(dims);
  return type;
}

template <typename TensorType>
void encode_tensor_type(const Type& type, TensorType& proto) {
  proto.set_elem_type(type.dtype == kUnknown ? type.newer_dtype : encode_dtype(type.dtype));
  if (!type.dims) return;
  onnx::TensorShapeProto& shape = *proto.mutable_shape();
  for (const Dim& dim : *type.dims) {
    auto& out = *shape.add_dim();
    if (dim.known()) {
      out.set_dim_value(dim.size);
    } else if (!dim.symbol.empty()) {
      out.set_dim_param(dim.symbol);
    }
  }
}

}  // namespace

DType decode_dtype(int32_t data_type) {
  return data_type >= 0 && data_type < std::ssize(kDTypes) ? kDTypes[data_type] : kUnknown;
}

int32_t encode_dtype(DType dtype) { return static_cast<int32_t>(std::ranges::find(kDTypes, dtype) - kDTypes.begin()); }

Type decode_type(const onnx::TypeProto& proto) {
  switch (proto.value_case()) {
    case onnx::TypeProto::kTensorType: return decode_tensor_type(Type::Kind::kTensor, proto.tensor_type());
    case onnx::TypeProto::kSparseTensorType:
      return decode_tensor_type(Type::Kind::kSparseTensor, proto.sparse_tensor_type());
    case onnx::TypeProto::kSequenceType:
      return {.kind = Type::Kind::kSequence, .elements = {decode_type(proto.sequence_type().elem_type())}};
    case onnx::TypeProto::kOptionalType:
      return {.kind = Type::Kind::kOptional, .elements = {decode_type(proto.optional_type().elem_type())}};
    case onnx::TypeProto::kMapType:
      return {.kind = Type::Kind::kMap,
              .dtype = decode_dtype(proto.map_type().key_type()),
              .elements = {decode_type(proto.map_type().value_type())}};
    case onnx::TypeProto::kOpaqueType: return {.kind = Type::Kind::kHandle};
    default: return {};
  }
}

void encode_type(const Type& type, onnx::TypeProto& proto) {
  switch (type.kind) {
    case Type::Kind::kTensor: return encode_tensor_type(type, *proto.mutable_tensor_type());
    case Type::Kind::kSparseTensor: return encode_tensor_type(type, *proto.mutable_sparse_tensor_type());
    case Type::Kind::kSequence:
      return encode_type(type.elements.at(0), *proto.mutable_sequence_type()->mutable_elem_type());
    case Type::Kind::kOptional:
      return encode_type(type.elements.at(0), *proto.mutable_optional_type()->mutable_elem_type());
    case Type::Kind::kMap:
      proto.mutable_map_type()->set_key_type(encode_dtype(type.dtype));
      return encode_type(type.elements.at(0), *proto.mutable_map_type()->mutable_value_type());
    case Type::Kind::kHandle: proto.mutable_opaque_type(); return;
    default: return;
  }
}

}  // namespace biopsy::onnx_io
