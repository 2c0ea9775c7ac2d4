#pragma once

#include <cstdint>
#include <string>

#include "base/bytes.h"

namespace biopsy::protobuf {

enum class WireType : uint8_t {
  kVarint = 0,
  kFixed64 = 1,
  kDelimited = 2,
  kGroupStart = 3,
  kGroupEnd = 4,
  kFixed32 = 5
};

/// One field of an encoded message, by its offsets in the file.
struct WireField {
  int number = 0;
  WireType type = WireType::kVarint;
  uint64_t value = 0;  ///< A varint's value, or a delimited field's length.
  uint64_t start = 0;
  uint64_t content = 0;  ///< Where a delimited field's bytes start.
  uint64_t end = 0;      ///< May lie past the end of a truncated file.
};

/// Throws `Error` if no field starts at `offset`.
WireField read_field(ByteReader& reader, uint64_t offset);

void append_varint(std::string& out, uint64_t value);

/// The tag and length that go before a delimited field's bytes.
std::string delimited_header(int number, uint64_t size);

}  // namespace biopsy::protobuf
