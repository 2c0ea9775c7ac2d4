#include "formats/tflite/flatbuffer.h"

#include <flatbuffers/flatbuffer_builder.h>

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace biopsy::tflite {
namespace {

using flatbuffers::uoffset_t;
using flatbuffers::voffset_t;

constexpr uint64_t kAlignment = 16;
constexpr voffset_t kVtableHeader = 4;

class Parser {
 public:
  // Tables may be shared, so a small file could unfold without end. No converter shares anywhere near this much.
  explicit Parser(const Bytes& file) : reader_(file), budget_(16 * file.size() + (1 << 20)) {}

  Table parse_root() { return parse_table(*schema().root_table(), follow(0)); }

 private:
  uint64_t follow(uint64_t at) { return at + reader_.number<uoffset_t>(at); }

  void spend(uint64_t bytes) {
    if (bytes > budget_) fail("it is damaged: its tables refer to each other far too often");
    budget_ -= bytes;
  }

  Table parse_table(const reflection::Object& type, uint64_t at) {
    const uint64_t vtable = at - reader_.number<flatbuffers::soffset_t>(at);
    const auto vtable_size = reader_.number<voffset_t>(vtable);
    spend(sizeof(Table) + vtable_size);
    const auto position = [&](uint64_t slot) -> uint64_t {
      const voffset_t offset = slot + sizeof(voffset_t) <= vtable_size ? reader_.number<voffset_t>(vtable + slot) : 0;
      return offset == 0 ? 0 : at + offset;
    };
    Table table(type);
    for (const reflection::Field* field : *type.fields()) {
      const uint64_t place = position(field->offset());
      const reflection::BaseType kind = field->type()->base_type();
      if (place == 0 || kind == reflection::UType) continue;
      if (kind != reflection::Union) {
        table.set(*field, parse_content(*field->type(), place));
        continue;
      }
      const uint64_t tag_place = position(field->offset() - sizeof(voffset_t));
      const int64_t tag = tag_place == 0 ? 0 : reader_.number<uint8_t>(tag_place);
      const reflection::EnumVal* member = enum_of(*field)->values()->LookupByKey(tag);
      table.is_newer |= member == nullptr;
      if (member == nullptr || tag == 0) continue;
      table.set(*field,
                std::vector{parse_table(*schema().objects()->Get(member->union_type()->index()), follow(place))});
    }
    for (uint64_t slot = kVtableHeader + sizeof(voffset_t) * type.fields()->size(); slot < vtable_size; slot += 2) {
      table.is_newer |= position(slot) != 0;
    }
    return table;
  }

  Table::Content parse_content(const reflection::Type& type, uint64_t at) {
    if (const DType dtype = scalar_type(type.base_type()); dtype != DType::kUnknown) {
      uint64_t bits = 0;
      reader_.read(at, {reinterpret_cast<char*>(&bits), storage_size(dtype, 1)});
      if (is_float(dtype)) return decode(dtype, bits);
      return bit_width(dtype) == 64 ? static_cast<int64_t>(bits) : static_cast<int64_t>(decode(dtype, bits));
    }
    at = follow(at);
    if (type.base_type() == reflection::Obj)
      return std::vector{parse_table(*schema().objects()->Get(type.index()), at)};
    const uint64_t count = reader_.number<uoffset_t>(at);
    at += sizeof(uoffset_t);
    if (type.base_type() == reflection::String) return read_small(at, count);
    if (type.element() == reflection::Obj) {
      reader_.bytes().slice(at, count * sizeof(uoffset_t));  // A damaged count is no reason to speak of limits.
      const reflection::Object& item_type = *schema().objects()->Get(type.index());
      if (item_type.name()->string_view() == "Operator") limits::check_nodes(nodes_ += count);
      std::vector<Table> tables;
      for (uint64_t i = 0; i < count; ++i) {
        // NOLINTNEXTLINE(performance-inefficient-vector-operation): the count is only what the file claims.
        tables.push_back(parse_table(item_type, follow(at + i * sizeof(uoffset_t))));
      }
      return tables;
    }
    constexpr uint64_t kLargestInMemory = 1024;
    const uint64_t size = storage_size(scalar_type(type.element()), count);
    // Vectors of anything but bytes are decoded later, so they count against the budget too.
    if (size > kLargestInMemory && type.element() != reflection::UByte) spend(size);
    return size > kLargestInMemory ? reader_.bytes().slice(at, size) : Bytes(read_small(at, size));
  }

  std::string read_small(uint64_t at, uint64_t size) {
    std::string text = reader_.text(at, size);
    spend(size);
    return text;
  }

  ByteReader reader_;
  uint64_t budget_;
  uint64_t nodes_ = 0;
};

/// FlatBufferBuilder holds all that it builds. So appended bytes get a placeholder, which is patched afterwards.
class Serializer {
 public:
  Bytes run(const Table& root) && {
    builder_.Finish(flatbuffers::Offset<void>(build(root)), schema().file_ident()->c_str());
    std::string head(reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize());
    // Vectors have to lie within the first 2 GB.
    std::ranges::stable_partition(patches_, &Patch::is_vector);
    std::vector<Bytes> parts = {Bytes()};
    uint64_t size = head.size();
    for (const Patch& patch : patches_) {
      const uint64_t prefix = patch.is_vector ? sizeof(uoffset_t) : 0;
      std::string gap(-(size + prefix) % kAlignment + prefix, '\0');
      const uint64_t start = size + gap.size();
      const uint64_t place = head.size() - patch.from_end;
      if (patch.is_vector) {
        flatbuffers::WriteScalar(&gap[gap.size() - prefix], static_cast<uoffset_t>(patch.bytes.size()));
        flatbuffers::WriteScalar(&head[place], static_cast<uoffset_t>(start - prefix - place));
      } else {
        flatbuffers::WriteScalar(&head[place], start);
      }
      parts.insert(parts.end(), {Bytes(std::move(gap)), patch.bytes});
      size = start + patch.bytes.size();
    }
    parts.front() = Bytes(std::move(head));
    parts.push_back(Bytes::zeros(kAlignment));  // XNNPACK may read a little past the end of a tensor.
    return Bytes::concat(parts);
  }

 private:
  struct Patch {
    uint64_t from_end;  // The builder works backwards, so this stays put.
    bool is_vector;
    Bytes bytes;
  };

  uoffset_t build(const Table& table) {
    if (table.is_newer) {
      fail(
          "the model's {} table has a field that is newer than biopsy's TFLite schema, and writing would lose it. "
          "Update biopsy, or extract a part without it.",
          table.type_name());
    }
    std::vector<uoffset_t> offsets;
    offsets.reserve(table.entries().size());
    for (const Table::Entry& entry : table.entries()) offsets.push_back(build_outside_table(entry));
    const uoffset_t start = builder_.StartTable();
    for (size_t i = 0; i < offsets.size(); ++i) add_field(table.entries()[i], offsets[i]);
    return builder_.EndTable(start);
  }

  /// Builds what a field points to; 0 for a scalar.
  uoffset_t build_outside_table(const Table::Entry& entry) {
    const reflection::Type& type = *entry.field->type();
    if (const auto* text = std::get_if<std::string>(&entry.content)) return builder_.CreateString(*text).o;
    if (const auto* bytes = std::get_if<Bytes>(&entry.content)) {
      const size_t element_size = storage_size(scalar_type(type.element()), 1);
      const std::string data = bytes->to_string();
      builder_.StartVector(data.size() / element_size, element_size, sizeof(uint64_t));
      builder_.PushBytes(reinterpret_cast<const uint8_t*>(data.data()), data.size());
      return builder_.EndVector(data.size() / element_size);
    }
    if (const auto* tables = std::get_if<std::vector<Table>>(&entry.content)) {
      if (type.base_type() != reflection::Vector) return build(tables->at(0));
      std::vector<flatbuffers::Offset<void>> items;
      for (const Table& table : *tables) items.emplace_back(build(table));
      return builder_.CreateVector(items).o;
    }
    return 0;
  }

  void add_field(const Table::Entry& entry, uoffset_t offset) {
    const reflection::Field& field = *entry.field;
    const reflection::BaseType kind = field.type()->base_type();
    if (const auto* appended = std::get_if<Appended>(&entry.content)) {
      add_scalar(field.offset(), kind == reflection::Vector ? DType::kUint32 : DType::kUint64, 0);
      patches_.push_back({builder_.GetSize(), kind == reflection::Vector, appended->bytes});
    } else if (const auto* integer = std::get_if<int64_t>(&entry.content)) {
      if (*integer != field.default_integer()) add_scalar(field.offset(), scalar_type(kind), *integer);
    } else if (const auto* real = std::get_if<double>(&entry.content)) {
      if (*real != field.default_real())
        add_scalar(field.offset(), scalar_type(kind), encode(scalar_type(kind), *real));
    } else {
      builder_.AddOffset(field.offset(), flatbuffers::Offset<void>(offset));
    }
    if (kind == reflection::Union) {
      const std::string_view member = std::get<std::vector<Table>>(entry.content)[0].type_name();
      add_scalar(field.offset() - sizeof(voffset_t), DType::kUint8, enum_value(*enum_of(field), member).value_or(0));
    }
  }

  void add_scalar(voffset_t slot, DType dtype, uint64_t bits) {
    switch (bit_width(dtype)) {
      case 8: return builder_.AddElement(slot, static_cast<uint8_t>(bits));
      case 16: return builder_.AddElement(slot, static_cast<uint16_t>(bits));
      case 32: return builder_.AddElement(slot, static_cast<uint32_t>(bits));
      default: return builder_.AddElement(slot, bits);
    }
  }

  flatbuffers::FlatBufferBuilder builder_;
  std::vector<Patch> patches_;
};

}  // namespace

Table parse_flatbuffer(const Bytes& file) { return Parser(file).parse_root(); }

Bytes serialize_flatbuffer(const Table& root) { return Serializer().run(root); }

}  // namespace biopsy::tflite
