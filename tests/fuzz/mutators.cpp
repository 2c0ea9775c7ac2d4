#include "mutators.h"

#include <array>
#include <memory>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/zip.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace biopsy::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

/// Every message of a file, and every string, since names mean something only where they occur twice.
struct Inventory {
  std::vector<Message*> messages;
  std::vector<std::string> strings = {""};

  void add(Message& message) {
    messages.push_back(&message);
    const Reflection& r = *message.GetReflection();
    std::vector<const FieldDescriptor*> fields;
    r.ListFields(message, &fields);
    for (const FieldDescriptor* field : fields) {
      const bool repeated = field->is_repeated();
      for (int i = 0; i < (repeated ? r.FieldSize(message, field) : 1); ++i) {
        if (field->message_type() != nullptr) {
          add(repeated ? *r.MutableRepeatedMessage(&message, field, i) : *r.MutableMessage(&message, field));
        } else if (field->type() == FieldDescriptor::TYPE_STRING) {
          strings.push_back(repeated ? r.GetRepeatedString(message, field, i) : r.GetString(message, field));
        }
      }
    }
  }
};

int64_t telling_number(Random& random) {
  constexpr std::array<int64_t, 8> kEdges = {-1, -2, 65, INT32_MAX, INT32_MIN, int64_t{1} << 40, INT64_MAX, INT64_MIN};
  return random.below(2) == 0 ? kEdges[random.below(kEdges.size())] : static_cast<int64_t>(random.below(28));
}

/// A copy of another message of the field's type if there is one, which may make regions and types nest.
std::unique_ptr<Message> message_for(const Message& parent, const FieldDescriptor& field, const Inventory& all,
                                     Random& random) {
  std::unique_ptr<Message> made(parent.GetReflection()->GetMessageFactory()->GetPrototype(field.message_type())->New());
  std::vector<Message*> alike = all.messages;
  std::erase_if(alike, [&](const Message* other) { return other->GetDescriptor() != field.message_type(); });
  if (!alike.empty()) made->CopyFrom(*alike[random.below(alike.size())]);
  return made;
}

#define BIOPSY_PUT(TYPE, Name, value)   \
  case FieldDescriptor::CPPTYPE_##TYPE: \
    return field->is_repeated() ? r.Add##Name(&message, field, value) : r.Set##Name(&message, field, value)

/// Sets the field, or appends to it.
void put(Message& message, const FieldDescriptor* field, const Inventory& all, Random& random) {
  const Reflection& r = *message.GetReflection();
  const int64_t number = telling_number(random);
  std::string text = all.strings[random.below(all.strings.size())];
  if (random.below(3) == 0) text = mutate_bytes(text, random);
  switch (field->cpp_type()) {
    BIOPSY_PUT(INT32, Int32, static_cast<int32_t>(number));
    BIOPSY_PUT(INT64, Int64, number);
    BIOPSY_PUT(UINT32, UInt32, static_cast<uint32_t>(number));
    BIOPSY_PUT(UINT64, UInt64, number);
    BIOPSY_PUT(FLOAT, Float, std::bit_cast<float>(static_cast<uint32_t>(number)));
    BIOPSY_PUT(DOUBLE, Double, std::bit_cast<double>(number));
    BIOPSY_PUT(BOOL, Bool, number != 0);
    BIOPSY_PUT(ENUM, EnumValue, static_cast<int>(random.below(48)));
    BIOPSY_PUT(STRING, String, text);
    case FieldDescriptor::CPPTYPE_MESSAGE:
      const std::unique_ptr<Message> made = message_for(message, *field, all, random);
      (field->is_repeated() ? r.AddMessage(&message, field) : r.MutableMessage(&message, field))->CopyFrom(*made);
  }
}

void mutate_field(Message& message, const Inventory& all, Random& random) {
  const Reflection& r = *message.GetReflection();
  std::vector<const FieldDescriptor*> present;
  r.ListFields(message, &present);
  const auto& type = *message.GetDescriptor();
  const FieldDescriptor* field = !present.empty() && random.below(3) != 0
                                     ? present[random.below(present.size())]
                                     : type.field(static_cast<int>(random.below(type.field_count())));
  const uint64_t choice = random.below(4);
  if (choice == 0 && (!field->is_repeated() || random.below(4) == 0)) return r.ClearField(&message, field);
  if (choice != 0) put(message, field, all, random);
  const int size = field->is_repeated() ? r.FieldSize(message, field) : 0;
  if (size == 0) return;
  r.SwapElements(&message, field, static_cast<int>(random.below(size)), size - 1);
  if (choice != 1) r.RemoveLast(&message, field);
}

}  // namespace

std::string mutate_bytes(std::string data, Random& /*random*/) {
  constexpr size_t kRoom = 256;
  const size_t size = data.size();
  data.resize(size + kRoom);
  data.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(data.data()), size, data.size()));
  return data;
}

std::string mutate_message(std::string data, const Message& type, Random& random) {
  const std::unique_ptr<Message> root(type.New());
  if (!root->ParsePartialFromString(data)) return mutate_bytes(std::move(data), random);
  Inventory all;
  all.add(*root);
  mutate_field(*all.messages[random.below(all.messages.size())], all, random);
  return root->SerializePartialAsString();
}

std::string mutate_json(std::string data, Random& random) {
  Json document = Json::parse(data, nullptr, /*allow_exceptions=*/false);
  if (!document.is_structured() || random.below(16) == 0) return mutate_bytes(std::move(data), random);
  std::vector<Json*> parts = {&document};
  for (size_t next = 0; next < parts.size(); ++next) {
    if (!parts[next]->is_structured()) continue;
    for (Json& child : *parts[next]) parts.push_back(&child);
  }
  Json& part = *parts[random.below(parts.size())];
  const auto is_alike = [&](const Json* other) { return other->type() == part.type(); };
  const auto donor =
      std::find_if(parts.begin() + static_cast<ptrdiff_t>(random.below(parts.size())), parts.end(), is_alike);
  if (donor != parts.end() && random.below(2) == 0) {
    part = Json(**donor);
  } else if (part.is_number()) {
    constexpr std::array<int64_t, 8> kNumbers = {-1, 0, 1, 2, 9, 1 << 20, INT64_MAX, INT64_MIN};
    part = kNumbers[random.below(kNumbers.size())];
  } else if (part.is_string()) {
    part = mutate_bytes(part.get<std::string>(), random);
  } else if (part.is_array() && !part.empty() && random.below(2) == 0) {
    part.push_back(Json(part[random.below(part.size())]));
  } else if (part.is_structured() && !part.empty()) {
    part.erase(std::next(part.begin(), static_cast<ptrdiff_t>(random.below(part.size()))));
  } else {
    part = part.is_boolean() ? Json(!part.get<bool>()) : Json(0);
  }
  return dump_line(document);
}

std::string mutate_entry(std::string data, const std::function<Mutator(const std::string& name)>& mutator_for,
                         const Path& scratch, Random& random) {
  try {
    std::vector<NamedBytes> entries = read_zip(Bytes(data));
    if (entries.empty()) return mutate_bytes(std::move(data), random);
    NamedBytes& entry = random.below(2) == 0 ? entries.back() : entries[random.below(entries.size())];
    entry.content = Bytes(mutator_for(entry.name)(entry.content.to_string(), random));
    write_zip(scratch / "mutated.zip", entries);
    return read_file(scratch / "mutated.zip");
  } catch (const Error&) {
    return mutate_bytes(std::move(data), random);
  }
}

}  // namespace biopsy::fuzz
