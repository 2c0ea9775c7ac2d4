#include "formats/tflite/texts.h"

#include <re2/re2.h>

#include "base/text.h"
#include "base/zip.h"
#include "formats/tflite/metadata.h"

namespace biopsy::tflite {
namespace {

using Visit = std::function<void(const Text&)>;

/// A test fails on a string or bytes field that is missing here.
std::optional<FieldPolicy> policy_of(std::string_view field) {
  if (field == "OperatorCode.custom_code") return FieldPolicy::kVocabulary;
  if (is_one_of(field, "Tensor.name SubGraph.name TensorMap.name SignatureDef.signature_key"))
    return FieldPolicy::kRenamed;
  if (is_one_of(field, "Buffer.data Uint8Vector.values")) return FieldPolicy::kData;
  if (is_one_of(field,
                "Operator.custom_options CustomQuantization.custom VarHandleOptions.container "
                "VarHandleOptions.shared_name FullyConnectedOptions.quant_spec StableHLOCompositeOptions.name "
                "StableHLOCompositeOptions.composite_attributes StablehloCustomCallOptions.call_target_name "
                "StablehloCustomCallOptions.backend_config StablehloCustomCallOptions.custom_attributes")) {
    return FieldPolicy::kByRole;
  }
  if (is_one_of(
          field,
          "Model.description Metadata.name SignatureDef.retired_3 ExternalBufferGroup.name ExternalBuffer.packing")) {
    return FieldPolicy::kDropped;
  }
  return std::nullopt;
}

bool holds_text(const reflection::Field& field) {
  const reflection::Type& type = *field.type();
  return type.base_type() == reflection::String || type.element() == reflection::String ||
         type.element() == reflection::UByte || type.element() == reflection::Byte;
}

std::string full_name(const reflection::Object& type, const reflection::Field& field) {
  return type.name()->str() + "." + field.name()->str();
}

void walk(const Table& table, const Visit& visit) {
  for (const Table::Entry& entry : table.entries()) {
    if (const auto* inner = std::get_if<std::vector<Table>>(&entry.content)) {
      for (const Table& item : *inner) walk(item, visit);
    }
    // Bytes fields reach the audit as attributes and tensors.
    const auto* text = std::get_if<std::string>(&entry.content);
    if (text == nullptr) continue;
    const std::string name = full_name(table.type(), *entry.field);
    visit({name, *text, policy_of(name).value_or(FieldPolicy::kDropped)});
  }
}

/// For content whose layout we do not know: every run of readable characters.
void visit_readable(std::string_view field, const Bytes& content, const Visit& visit) {
  static const RE2 readable("([^\\x00-\\x1f\\x7f]{4,})", RE2::Latin1);
  constexpr uint64_t kLongest = 64 << 20;
  const std::string text = content.head(kLongest);
  std::string_view rest = text;
  for (std::string_view run; RE2::FindAndConsume(&rest, readable, &run);) visit({field, run});
}

}  // namespace

void for_each_text(const Source& source, const Visit& visit) {
  walk(source.model, visit);
  for (const Table& entry : source.model.tables("metadata")) {
    const auto index = static_cast<size_t>(entry.integer("buffer"));
    if (index < source.buffers.size() && entry.text("name") != kPrecisionHint) {
      visit_readable("a metadata buffer", source.buffers[index], visit);
    }
  }
  if (!ends_with_zip(source.file)) return;
  for (const NamedBytes& entry : read_zip(source.file)) {
    visit({"the appended zip", entry.name});
    visit_readable("the appended zip", entry.content, visit);
  }
}

std::vector<std::pair<std::string, std::optional<FieldPolicy>>> field_policies() {
  std::vector<std::pair<std::string, std::optional<FieldPolicy>>> fields;
  for (const reflection::Object* type : *schema().objects()) {
    for (const reflection::Field* field : *type->fields()) {
      if (holds_text(*field)) fields.emplace_back(full_name(*type, *field), policy_of(full_name(*type, *field)));
    }
  }
  return fields;
}

}  // namespace biopsy::tflite
