#include "formats/onnx/attribute_writer.h"

#include "base/text.h"
#include "formats/onnx/types.h"
#include "formats/protobuf/reflection.h"

namespace biopsy::onnx_io {
namespace {

using onnx::AttributeProto;
using AttributeType = AttributeProto::AttributeType;

/// Each overload stores a value and returns its type.
struct ValueWriter {
  const AttributeWriter& context;
  AttributeProto& proto;
  const AttributeProto* origin;

  AttributeType original_type() const { return origin != nullptr ? origin->type() : AttributeProto::UNDEFINED; }

  AttributeType operator()(std::monostate /*nothing*/) const { return original_type(); }
  /// The content of a file that the attribute names. Providers tell its kind by the extension.
  AttributeType operator()(const Bytes& content) const {
    const std::string extension = origin != nullptr ? Path(origin->s()).extension() : "";
    return (*this)(context.tensors.add_file(content, is_one_of(extension, ".blob .engine .xml") ? extension : ".bin"));
  }

  // Some writers leave a zero or an empty string out, and the copy should too.
  AttributeType operator()(int64_t number) const {
    if (number != 0 || origin == nullptr || origin->has_i()) proto.set_i(number);
    return AttributeProto::INT;
  }
  AttributeType operator()(double number) const {
    if (number != 0 || origin == nullptr || origin->has_f()) proto.set_f(static_cast<float>(number));
    return AttributeProto::FLOAT;
  }
  AttributeType operator()(const std::string& text) const {
    if (!text.empty() || origin == nullptr || origin->has_s()) proto.set_s(text);
    return AttributeProto::STRING;
  }
  AttributeType operator()(const std::vector<int64_t>& numbers) const {
    proto.mutable_ints()->Assign(numbers.begin(), numbers.end());
    return AttributeProto::INTS;
  }
  AttributeType operator()(const std::vector<double>& numbers) const {
    for (const double number : numbers) proto.add_floats(static_cast<float>(number));
    return AttributeProto::FLOATS;
  }
  AttributeType operator()(const std::vector<std::string>& texts) const {
    proto.mutable_strings()->Assign(texts.begin(), texts.end());
    return AttributeProto::STRINGS;
  }
  AttributeType operator()(const Tensor& tensor) const {
    if (tensor.sparsity) {
      context.tensors.write(tensor, *proto.mutable_sparse_tensor());
      return AttributeProto::SPARSE_TENSOR;
    }
    context.tensors.write(tensor, *proto.mutable_t());
    return AttributeProto::TENSOR;
  }
  AttributeType operator()(const Type& type) const {
    if (context.faithful && origin != nullptr && decode_type(origin->tp()) == type) {
      *proto.mutable_tp() = origin->tp();
    } else {
      encode_type(type, *proto.mutable_tp());
    }
    return AttributeProto::TYPE_PROTO;
  }
  AttributeType operator()(const RegionRefs& refs) const {
    context.write_region(refs.ids.at(0), *proto.mutable_g());
    return AttributeProto::GRAPH;
  }
  AttributeType operator()(const ValueRefs& refs) const {
    if (original_type() == AttributeProto::STRING) return (*this)(context.name_of(refs.ids.at(0)));
    for (const ValueId id : refs.ids) proto.add_strings(context.name_of(id));
    return AttributeProto::STRINGS;
  }
  AttributeType operator()(const ParameterRef& ref) const {
    proto.set_ref_attr_name(ref.name);
    return original_type();
  }
  AttributeType operator()(const std::vector<Attribute>& items) const {
    for (const Attribute& item : items) {
      if (const auto* type = std::get_if<Type>(&item.value)) encode_type(*type, *proto.add_type_protos());
      if (const auto* refs = std::get_if<RegionRefs>(&item.value))
        context.write_region(refs->ids.at(0), *proto.add_graphs());
      const auto* tensor = std::get_if<Tensor>(&item.value);
      if (tensor != nullptr && tensor->sparsity) context.tensors.write(*tensor, *proto.add_sparse_tensors());
      if (tensor != nullptr && !tensor->sparsity) context.tensors.write(*tensor, *proto.add_tensors());
    }
    return original_type();
  }
};

}  // namespace

void AttributeWriter::write(const Attribute& attribute, AttributeProto& proto) const {
  const auto* origin = origin_as<AttributeProto>(attribute.origin);
  const bool copies = faithful && origin != nullptr;
  if (copies) {
    protobuf::copy_residue(
        *origin, proto,
        {AttributeProto::kFFieldNumber, AttributeProto::kIFieldNumber, AttributeProto::kSFieldNumber,
         AttributeProto::kTFieldNumber, AttributeProto::kGFieldNumber, AttributeProto::kTpFieldNumber,
         AttributeProto::kSparseTensorFieldNumber, AttributeProto::kFloatsFieldNumber, AttributeProto::kIntsFieldNumber,
         AttributeProto::kStringsFieldNumber, AttributeProto::kTensorsFieldNumber, AttributeProto::kGraphsFieldNumber,
         AttributeProto::kSparseTensorsFieldNumber, AttributeProto::kTypeProtosFieldNumber,
         AttributeProto::kRefAttrNameFieldNumber});
  }
  proto.set_name(attribute.name);
  const AttributeType type = std::visit(ValueWriter{*this, proto, origin}, attribute.value);
  if (!copies || origin->has_type()) proto.set_type(type);
}

Attribute constant_attribute(const Tensor& data, const onnx::NodeProto* origin) {
  Attribute attribute = {.name = data.sparsity ? "sparse_value" : "value", .value = data};
  if (origin == nullptr || origin->attribute().empty()) return attribute;
  attribute.origin = &origin->attribute(0);
  const std::string& form = origin->attribute(0).name();
  if (form == "value_float") {
    attribute.value = data.numbers().at(0);
  } else if (form == "value_floats") {
    attribute.value = data.numbers();
  } else if (form == "value_int") {
    attribute.value = data.integers().at(0);
  } else if (form == "value_ints") {
    attribute.value = data.integers();
  } else if (form == "value_string" && data.strings) {
    attribute.value = data.strings->at(0);
  } else if (form == "value_strings" && data.strings) {
    attribute.value = *data.strings;
  } else {
    return attribute;
  }
  attribute.name = form;
  return attribute;
}

}  // namespace biopsy::onnx_io
