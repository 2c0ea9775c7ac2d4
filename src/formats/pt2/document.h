// The archive's JSON. A document of another form throws `Document::exception`, which `reading_json` explains.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"

namespace biopsy::pt2 {

/// Not `Json`, whose lookups are linear: a program has a key for each of its values.
using Document = nlohmann::json;

Document parse_document(const Bytes& entry);
Bytes bytes_of(const Document& document);

/// The member; null if there is none.
const Document& optional_member(const Document& object, std::string_view key);
const Document::array_t& items_of(const Document& list);
const std::string& text_of(const Document& text);
int64_t integer_of(const Document& number);
std::optional<int64_t> optional_integer(const Document& number);

/// Numbers that are not finite are stored as text.
double float_of(const Document& number);
Document float_document(double number);

/// An object with one key, which says what it holds.
struct Tagged {
  const std::string& tag;
  const Document& content;
};
Tagged untag(const Document& object);
Document tagged(const std::string& tag, Document content);

template <typename Work>
auto reading_json(const Work& work) {
  try {
    return work();
  } catch (const Document::exception& error) {
    fail("it is damaged: its JSON is not that of torch.export ({}). Save or copy it again", quote(error.what()));
  }
}

}  // namespace biopsy::pt2
