#include "formats/protobuf/wire.h"

#include "base/error.h"

namespace biopsy::protobuf {
namespace {

[[noreturn]] void damaged(uint64_t offset) { fail("it is damaged: no valid field starts at offset {}", offset); }

uint64_t read_varint(ByteReader& reader, uint64_t& offset) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = reader.number<uint8_t>(offset++);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  damaged(offset);
}

}  // namespace

WireField read_field(ByteReader& reader, uint64_t offset) {
  WireField field = {.start = offset};
  const uint64_t tag = read_varint(reader, offset);
  if (tag < 8 || tag > UINT32_MAX) damaged(field.start);
  field.number = static_cast<int>(tag >> 3);
  field.type = static_cast<WireType>(tag & 7);
  if (field.type == WireType::kVarint || field.type == WireType::kDelimited) field.value = read_varint(reader, offset);
  field.content = offset;
  switch (field.type) {
    case WireType::kFixed64: offset += 8; break;
    case WireType::kFixed32: offset += 4; break;
    case WireType::kDelimited:
      if (__builtin_add_overflow(offset, field.value, &offset)) damaged(field.start);
      break;
    case WireType::kVarint:
    case WireType::kGroupStart:
    case WireType::kGroupEnd: break;
    default: damaged(field.start);
  }
  field.end = offset;
  return field;
}

void append_varint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

std::string delimited_header(int number, uint64_t size) {
  std::string header;
  append_varint(header, static_cast<uint64_t>(number) << 3 | static_cast<uint64_t>(WireType::kDelimited));
  append_varint(header, size);
  return header;
}

}  // namespace biopsy::protobuf
