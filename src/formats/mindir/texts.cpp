#include "formats/mindir/texts.h"

#include "base/text.h"

namespace biopsy::mindir_io {

const protobuf::PolicyTable& text_policies() {
  static const protobuf::PolicyTable table = protobuf::policy_table({
      {FieldPolicy::kVocabulary, "NodeProto.op_type PrimitiveProto.op_type AttributeProto.name FunctorProto.name"},
      {FieldPolicy::kRenamed,
       "GraphProto.name NodeProto.input NodeProto.output NodeProto.name NodeProto.domain PrimitiveProto.name "
       "ValueInfoProto.name TensorProto.name TensorProto.ref_key"},
      {FieldPolicy::kByRole, "AttributeProto.s AttributeProto.strings QuantParamProto.quant_algo_name"},
      {FieldPolicy::kData, "TensorProto.raw_data"},
      // The writer makes the versions, the producer, denotations and locations anew, and refuses map parameters.
      {FieldPolicy::kDropped,
       "ModelProto.ir_version ModelProto.producer_name ModelProto.producer_version ModelProto.domain "
       "ModelProto.model_version ModelProto.doc_string UserInfoEntry.key UserInfoEntry.value GraphProto.doc_string "
       "GraphProto.bprop_hash GraphProto.bprop_filepath NodeProto.doc_string PrimitiveProto.instance_name "
       "ValueInfoProto.doc_string ValueInfoProto.denotation AttributeProto.doc_string AttributeProto.ref_attr_name "
       "TensorProto.doc_string TensorProto.string_data ExternalDataProto.location MapTensorProto.name "
       "PreprocessOpProto.input_columns PreprocessOpProto.output_columns PreprocessOpProto.project_columns "
       "PreprocessOpProto.op_type PreprocessOpProto.operations LayoutProto.name LayoutProto.opt_shard_group"},
  });
  return table;
}

void for_each_text(const ModelProto& model, const std::function<void(const Text&)>& visit) {
  protobuf::for_each_text(model, text_policies(), [&](Text text) {
    for (const std::string_view prefix : {kReference, std::string_view("ClassType::")}) {
      if (text.field == "NodeProto.op_type" && text.content.starts_with(prefix))
        text.content.remove_prefix(prefix.size());
    }
    if (!text.content.starts_with(kMadeUp) || !parse_number<uint64_t>(text.content.substr(1))) visit(text);
  });
}

}  // namespace biopsy::mindir_io
