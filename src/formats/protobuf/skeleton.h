// Protobuf messages whose bulk stays on disk.
//
// Before parsing, each large payload field is swapped for a token: an unknown field that holds an index into a table
// of byte ranges. Serialising swaps the tokens back, so libprotobuf never sees a weight.
#pragma once

#include <google/protobuf/message.h>

#include <optional>
#include <vector>

#include "base/bytes.h"

namespace biopsy::protobuf {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

/// Protobuf's limit is 2^31 - 1 bytes, and readers need a little room below it.
constexpr uint64_t kLargestMessage = (uint64_t{1} << 31) - (1 << 20);

class Payloads {
 public:
  /// Anything smaller is as cheap to keep in the message.
  static constexpr uint64_t kMinimumSize = 2048;

  /// Parses `file` into `message`, leaving out the large values of `fields`, which hold bytes or packed numbers.
  void parse(const Bytes& file, Message& message, const std::vector<const FieldDescriptor*>& fields);
  /// What `parse` left out of this field, if anything.
  std::optional<Bytes> get(const Message& message, int field) const;

  /// Gives a field content that `serialize` will put in its place.
  void set(Message& message, int field, Bytes content);
  Bytes serialize(const Message& message) const;

  static bool is_token(int field_number);
  /// Whether `parse` left this field out of the message.
  static bool was_lifted(const Message& message, int field);

 private:
  std::vector<Bytes> table_;
};

}  // namespace biopsy::protobuf
