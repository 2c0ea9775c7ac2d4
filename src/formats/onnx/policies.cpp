#include "formats/onnx/policies.h"

namespace biopsy::onnx_io {

const protobuf::PolicyTable& text_policies() {
  static const protobuf::PolicyTable table = protobuf::policy_table({
      {FieldPolicy::kVocabulary, "NodeProto.op_type NodeProto.domain OperatorSetIdProto.domain AttributeProto.name"},
      {FieldPolicy::kRenamed,
       "GraphProto.name NodeProto.input NodeProto.output NodeProto.name NodeProto.overload ValueInfoProto.name "
       "TensorProto.name Dimension.dim_param AttributeProto.ref_attr_name FunctionProto.name FunctionProto.domain "
       "FunctionProto.overload FunctionProto.input FunctionProto.output FunctionProto.attribute"},
      {FieldPolicy::kByRole, "AttributeProto.s AttributeProto.strings"},
      {FieldPolicy::kData, "TensorProto.raw_data TensorProto.string_data"},
      // The entries are metadata, bindings, annotations and external data; the writer makes the last anew.
      {FieldPolicy::kDropped,
       "ModelProto.producer_name ModelProto.producer_version ModelProto.domain ModelProto.doc_string "
       "GraphProto.doc_string NodeProto.doc_string AttributeProto.doc_string ValueInfoProto.doc_string "
       "TensorProto.doc_string FunctionProto.doc_string StringStringEntryProto.key StringStringEntryProto.value "
       "TypeProto.denotation Dimension.denotation Opaque.domain Opaque.name TensorAnnotation.tensor_name "
       "DeviceConfigurationProto.name DeviceConfigurationProto.device NodeDeviceConfigurationProto.configuration_id "
       "ShardingSpecProto.tensor_name SimpleShardedDimProto.dim_param"},
  });
  return table;
}

}  // namespace biopsy::onnx_io
