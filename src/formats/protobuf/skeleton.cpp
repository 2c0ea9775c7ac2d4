#include "formats/protobuf/skeleton.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/limits.h"
#include "formats/protobuf/wire.h"

namespace biopsy::protobuf {
namespace {

using google::protobuf::Descriptor;

// A token's field number is this plus that of the field it stands for. Its tag then ends in `kTokenTagEnd`.
constexpr int kTokenBase = 0x1fffff00;
constexpr std::string_view kTokenTagEnd = "\xff\xff\x0f";

const Descriptor* message_type(const Descriptor& parent, const WireField& field) {
  const FieldDescriptor* known = field.type == WireType::kDelimited ? parent.FindFieldByNumber(field.number) : nullptr;
  return known != nullptr ? known->message_type() : nullptr;
}

std::optional<uint64_t> find_token(const Message& message, int field) {
  const auto& unknown = message.GetReflection()->GetUnknownFields(message);
  for (int i = 0; i < unknown.field_count(); ++i) {
    const auto& token = unknown.field(i);
    if (token.number() == kTokenBase + field && token.type() == google::protobuf::UnknownField::TYPE_VARINT) {
      return token.varint();
    }
  }
  return std::nullopt;
}

class Lifter {
 public:
  Lifter(const Bytes& file, const std::vector<const FieldDescriptor*>& fields, std::vector<Bytes>& table)
      : reader_(file), fields_(fields), table_(table) {}

  /// The message at [start, end) with tokens for its payloads.
  std::string lift(const Descriptor& type, uint64_t start, uint64_t end, int depth) {
    if (depth > limits::kMessageNesting) fail("it nests deeper than the limit of {} messages", limits::kMessageNesting);
    // Counted here, since parsing too many would take gigabytes before the reader could refuse them.
    const FieldDescriptor* nodes = type.FindFieldByName("node");
    const int node_field = nodes != nullptr ? nodes->number() : 0;
    std::string out;
    std::map<int, size_t> occurrences;
    uint64_t copied = start;
    for (uint64_t offset = start; offset < end;) {
      const WireField field = next(offset, end);
      if (field.number == node_field) limits::check_nodes(++nodes_);
      if (field.type != WireType::kDelimited || field.value < Payloads::kMinimumSize) continue;
      std::string replacement;
      if (const Descriptor* inner = message_type(type, field)) {
        const std::string lifted = lift(*inner, field.content, field.end, depth + 1);
        replacement = delimited_header(field.number, lifted.size()) + lifted;
      } else if (std::ranges::contains(fields_, type.FindFieldByNumber(field.number))) {
        if (occurrences.empty()) occurrences = count_fields(start, end);
        if (occurrences[field.number] > 1) continue;  // Protobuf has to merge the parts.
        append_varint(replacement, static_cast<uint64_t>(kTokenBase + field.number) << 3);
        append_varint(replacement, table_.size());
        table_.push_back(reader_.bytes().slice(field.content, field.value));
      } else {
        continue;
      }
      out += reader_.text(copied, field.start - copied);
      out += replacement;
      copied = field.end;
    }
    return out + reader_.text(copied, end - copied);
  }

 private:
  WireField next(uint64_t& offset, uint64_t end) {
    const WireField field = read_field(reader_, offset);
    if (field.end > reader_.bytes().size()) {
      fail("it is truncated: it has {} bytes, but its content needs at least {}. Copy or download it again",
           reader_.bytes().size(), field.end);
    }
    if (field.end > end) fail("it is damaged: the field at offset {} overruns its message", offset);
    offset = field.end;
    return field;
  }

  std::map<int, size_t> count_fields(uint64_t offset, uint64_t end) {
    std::map<int, size_t> counts;
    while (offset < end) ++counts[next(offset, end).number];
    return counts;
  }

  ByteReader reader_;
  const std::vector<const FieldDescriptor*>& fields_;
  std::vector<Bytes>& table_;
  uint64_t nodes_ = 0;
};

class Splicer {
 public:
  Splicer(std::string encoded, const std::vector<Bytes>& table)
      : encoded_(std::move(encoded)), reader_(Bytes(encoded_)), table_(table) {}

  Bytes splice(const Descriptor& type, uint64_t start, uint64_t end) {
    std::vector<Bytes> parts;
    uint64_t copied = start;
    for (uint64_t offset = start; offset < end;) {
      const WireField field = read_field(reader_, offset);
      offset = field.end;
      int number = field.number;
      Bytes content;
      if (Payloads::is_token(number) && field.type == WireType::kVarint && field.value < table_.size()) {
        number -= kTokenBase;
        content = table_[field.value];
      } else if (const Descriptor* inner = may_hold_token(field) ? message_type(type, field) : nullptr) {
        content = splice(*inner, field.content, field.end);
      } else {
        continue;
      }
      parts.push_back(reader_.bytes().slice(copied, field.start - copied));
      parts.emplace_back(delimited_header(number, content.size()));
      parts.push_back(content);
      copied = field.end;
    }
    parts.push_back(reader_.bytes().slice(copied, end - copied));
    return Bytes::concat(parts);
  }

 private:
  bool may_hold_token(const WireField& field) const {
    return std::string_view(encoded_).substr(field.content, field.end - field.content).contains(kTokenTagEnd);
  }

  std::string encoded_;
  ByteReader reader_;
  const std::vector<Bytes>& table_;
};

}  // namespace

bool Payloads::is_token(int field_number) { return field_number >= kTokenBase; }

void Payloads::parse(const Bytes& file, Message& message, const std::vector<const FieldDescriptor*>& fields) {
  const std::string skeleton = Lifter(file, fields, table_).lift(*message.GetDescriptor(), 0, file.size(), 0);
  if (!message.ParsePartialFromString(skeleton)) {
    fail("it is damaged, or nests deeper than the limit of {} messages: it does not parse as a {}",
         limits::kMessageNesting, message.GetDescriptor()->name());
  }
}

bool Payloads::was_lifted(const Message& message, int field) { return find_token(message, field).has_value(); }

std::optional<Bytes> Payloads::get(const Message& message, int field) const {
  const auto index = find_token(message, field);
  return index && *index < table_.size() ? std::optional(table_[*index]) : std::nullopt;
}

void Payloads::set(Message& message, int field, Bytes content) {
  message.GetReflection()->MutableUnknownFields(&message)->AddVarint(kTokenBase + field, table_.size());
  table_.push_back(std::move(content));
}

Bytes Payloads::serialize(const Message& message) const {
  std::string encoded;
  if (!message.SerializePartialToString(&encoded)) fail("the graph, weights aside, is past protobuf's limit of 2 GB");
  if (table_.empty()) return Bytes(std::move(encoded));
  const uint64_t size = encoded.size();
  return Splicer(std::move(encoded), table_).splice(*message.GetDescriptor(), 0, size);
}

}  // namespace biopsy::protobuf
