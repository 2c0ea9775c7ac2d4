#include "formats/protobuf/reflection.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "formats/protobuf/skeleton.h"

namespace biopsy::protobuf {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::Reflection;
using google::protobuf::UnknownField;

std::string short_name(const FieldDescriptor& field) {
  return std::string(field.containing_type()->name()) + "." + std::string(field.name());
}

bool holds_text(const FieldDescriptor& field) { return field.cpp_type() == FieldDescriptor::CPPTYPE_STRING; }

std::vector<const FieldDescriptor*> present_fields(const Message& message) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

// Reflection has one family of accessors per type, and nothing that copies a field of any type.
#define BIOPSY_COPY_FIELD(TYPE, Name)                                                    \
  case FieldDescriptor::CPPTYPE_##TYPE:                                                  \
    if (!field->is_repeated()) return r.Set##Name(&to, field, r.Get##Name(from, field)); \
    for (int i = 0; i < r.FieldSize(from, field); ++i) {                                 \
      r.Add##Name(&to, field, r.GetRepeated##Name(from, field, i));                      \
    }                                                                                    \
    return;

void copy_field(const Message& from, Message& to, const FieldDescriptor* field) {
  const Reflection& r = *from.GetReflection();
  switch (field->cpp_type()) {
    BIOPSY_COPY_FIELD(INT32, Int32)
    BIOPSY_COPY_FIELD(INT64, Int64)
    BIOPSY_COPY_FIELD(UINT32, UInt32)
    BIOPSY_COPY_FIELD(UINT64, UInt64)
    BIOPSY_COPY_FIELD(FLOAT, Float)
    BIOPSY_COPY_FIELD(DOUBLE, Double)
    BIOPSY_COPY_FIELD(BOOL, Bool)
    BIOPSY_COPY_FIELD(ENUM, EnumValue)
    BIOPSY_COPY_FIELD(STRING, String)
    case FieldDescriptor::CPPTYPE_MESSAGE:
      if (!field->is_repeated()) return r.MutableMessage(&to, field)->CopyFrom(r.GetMessage(from, field));
      for (int i = 0; i < r.FieldSize(from, field); ++i) {
        r.AddMessage(&to, field)->CopyFrom(r.GetRepeatedMessage(from, field, i));
      }
  }
}

class TextWalker {
 public:
  TextWalker(const PolicyTable& policies, const std::function<void(const Text&)>& visit)
      : policies_(policies), visit_(visit) {}

  void walk(const Message& message) {
    const Reflection& r = *message.GetReflection();
    for (const FieldDescriptor* field : present_fields(message)) {
      if (!holds_text(*field) && field->message_type() == nullptr) continue;
      const bool repeated = field->is_repeated();
      for (int i = 0; i < (repeated ? r.FieldSize(message, field) : 1); ++i) {
        if (holds_text(*field)) {
          report(*field, repeated ? r.GetRepeatedString(message, field, i) : r.GetString(message, field));
        } else {
          walk(repeated ? r.GetRepeatedMessage(message, field, i) : r.GetMessage(message, field));
        }
      }
    }
    const auto& unknown = r.GetUnknownFields(message);
    for (int i = 0; i < unknown.field_count(); ++i) {
      if (unknown.field(i).type() != UnknownField::TYPE_LENGTH_DELIMITED) continue;
      visit_({.field = "an unknown field", .content = unknown.field(i).length_delimited()});
    }
  }

 private:
  void report(const FieldDescriptor& field, const std::string& content) {
    const auto [entry, is_new] = known_.try_emplace(&field);
    auto& [name, policy] = entry->second;
    if (is_new) {
      name = short_name(field);
      policy = policies_.contains(name) ? policies_.at(name) : FieldPolicy::kDropped;
    }
    if (policy != FieldPolicy::kData) visit_({name, content, policy});
  }

  const PolicyTable& policies_;
  const std::function<void(const Text&)>& visit_;
  std::unordered_map<const FieldDescriptor*, std::pair<std::string, FieldPolicy>> known_;
};

}  // namespace

PolicyTable policy_table(std::initializer_list<std::pair<FieldPolicy, std::string_view>> rows) {
  PolicyTable table;
  for (const auto& [policy, fields] : rows) {
    for (std::string& field : split(fields, " ")) table.emplace(std::move(field), policy);
  }
  return table;
}

void copy_residue(const Message& from, Message& to, std::initializer_list<int> written) {
  const Reflection& r = *from.GetReflection();
  for (const FieldDescriptor* field : present_fields(from)) {
    if (!std::ranges::contains(written, field->number())) {
      copy_field(from, to, field);
    } else if (field->type() == FieldDescriptor::TYPE_STRING && !field->is_repeated()) {
      r.SetString(&to, field, std::string());
    }
  }
  const auto& unknown = r.GetUnknownFields(from);
  for (int i = 0; i < unknown.field_count(); ++i) {
    if (!Payloads::is_token(unknown.field(i).number())) r.MutableUnknownFields(&to)->AddField(unknown.field(i));
  }
}

std::vector<std::pair<std::string, std::optional<FieldPolicy>>> list_text_fields(const Descriptor& root,
                                                                                 const PolicyTable& policies) {
  std::vector<std::pair<std::string, std::optional<FieldPolicy>>> fields;
  std::vector<const Descriptor*> types = {&root};
  for (size_t next = 0; next < types.size();) {
    const Descriptor& type = *types[next++];
    for (int i = 0; i < type.field_count(); ++i) {
      const FieldDescriptor& field = *type.field(i);
      const Descriptor* inner = field.message_type();
      if (inner != nullptr && !std::ranges::contains(types, inner)) types.push_back(inner);
      if (!holds_text(field)) continue;
      const auto found = policies.find(short_name(field));
      fields.emplace_back(short_name(field), found == policies.end() ? std::nullopt : std::optional(found->second));
    }
  }
  return fields;
}

void for_each_text(const Message& message, const PolicyTable& policies, const std::function<void(const Text&)>& visit) {
  TextWalker(policies, visit).walk(message);
}

}  // namespace biopsy::protobuf
