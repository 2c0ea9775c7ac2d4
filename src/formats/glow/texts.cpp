#include "formats/glow/texts.h"

#include <fmt/format.h>

#include <set>

#include "base/text.h"
#include "formats/glow/metadata.h"
#include "formats/glow/source.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/policies.h"

namespace biopsy::glow {
namespace {

constexpr std::string_view kPrefixField = "the archive's folder";
constexpr std::string_view kOtherEntryField = "an entry that Glow does not read";

const protobuf::PolicyTable& policies() {
  static const protobuf::PolicyTable table = [] {
    protobuf::PolicyTable changed = onnx_io::text_policies();
    // Glow's own words in these are kept, names are renamed, and the rest is dropped.
    for (const char* field : {"ModelProto.producer_name", "TensorProto.doc_string", "ValueInfoProto.doc_string",
                              "StringStringEntryProto.key", "StringStringEntryProto.value"}) {
      changed[field] = FieldPolicy::kByRole;
    }
    return changed;
  }();
  return table;
}

void visit_archive(const Archive& archive, const std::function<void(const Text&)>& visit) {
  constexpr uint64_t kEnoughToKnowIt = 4096;
  if (archive.prefix != kAnonymousPrefix) visit({kPrefixField, archive.prefix});
  for (const NamedBytes& entry : archive.others) {
    visit({kOtherEntryField, entry.name});
    visit({kOtherEntryField, entry.content.head(kEnoughToKnowIt)});
  }
}

}  // namespace

void for_each_text(const Graph& graph, const std::function<void(const Text&)>& visit) {
  const Source& source = source_of(graph);
  std::set<std::string_view> public_metadata;
  for (const auto& entry : source.model->metadata_props()) {
    if (is_public_key(entry.key())) public_metadata.insert(entry.key());
    if (is_public_value(entry)) public_metadata.insert(entry.value());
  }
  const auto visit_private = [&](const Text& text) {
    if (text.field == "TensorProto.doc_string" || text.field == "ValueInfoProto.doc_string") {
      const Declaration declaration = Declaration::parse(text.content);
      visit({"a saveName", declaration.save_name, FieldPolicy::kRenamed});
      visit({"a loaderName", declaration.loader_name, FieldPolicy::kRenamed});
      return visit({text.field, declaration.rest});
    }
    const bool is_entry = text.field.starts_with("StringStringEntryProto");
    if (is_entry && (public_metadata.contains(text.content) || parse_number<int64_t>(text.content))) return;
    if (text.field != "AttributeProto.name" || !TypeAttribute::parse(text.content)) visit(text);
  };
  protobuf::for_each_text(*source.model, policies(), visit_private);
  for (const DummyNode& dummy : source.dummies) protobuf::for_each_text(*dummy.proto, policies(), visit_private);
  for (const auto* tensor : source.deferred_tensors) protobuf::for_each_text(*tensor, policies(), visit_private);
  visit_archive(source.archive, visit);
  visit_archive(source.deferred, visit);
}

std::vector<std::pair<std::string, std::optional<FieldPolicy>>> field_policies() {
  auto fields = protobuf::list_text_fields(*onnx::ModelProto::descriptor(), policies());
  fields.emplace_back(kPrefixField, FieldPolicy::kDropped);
  fields.emplace_back(kOtherEntryField, FieldPolicy::kDropped);
  return fields;
}

std::vector<std::string> fixed_text() {
  std::vector<std::string> words = onnx_format().fixed_text();
  for (const auto word : {kCustomProducer, kPlainProducer, kDummyOperator, kFoldNodeKey, kFoldResultKey}) {
    words.emplace_back(word);
  }
  for (const ElementKind& kind : element_kinds()) words.emplace_back(kind.name);
  // As one text, so that these may occur in the file's bytes while a value named "weight_0" is still a secret.
  std::string parts = "$offline$trainable$layout$elemKind$strides$loaderName$saveName$qScale$qOffset test/weights";
  constexpr int kMostWeights = 10'000;
  for (int i = 0; i < kMostWeights; ++i) parts += fmt::format(" weight_{0} data_{0}", i);
  constexpr int kMostPartitions = 100;
  for (int i = 0; i < kMostPartitions; ++i) parts += fmt::format(" partition_{}_name", i);
  words.push_back(std::move(parts));
  return words;
}

}  // namespace biopsy::glow
