#include "formats/pt2/document.h"

#include <cmath>

#include "base/limits.h"
#include "base/lossless_json.h"

namespace biopsy::pt2 {

Document parse_document(const Bytes& entry) {
  const std::string text = entry.to_string();
  check_json_nesting(text, limits::kRegionNesting);
  return Document::parse(text);
}

Bytes bytes_of(const Document& document) {
  return Bytes(document.dump(-1, ' ', /*ensure_ascii=*/false, Document::error_handler_t::replace));
}

const Document& optional_member(const Document& object, std::string_view key) {
  static const Document nothing;
  const auto found = object.find(key);
  return found != object.end() ? *found : nothing;
}

const Document::array_t& items_of(const Document& list) { return list.get_ref<const Document::array_t&>(); }

const std::string& text_of(const Document& text) { return text.get_ref<const std::string&>(); }

int64_t integer_of(const Document& number) {
  if (!number.is_number_integer()) fail("it is damaged: it has {} in place of an integer", quote(number.dump()));
  return number.get<int64_t>();
}

std::optional<int64_t> optional_integer(const Document& number) {
  return number.is_null() ? std::nullopt : std::optional(integer_of(number));
}

double float_of(const Document& number) {
  if (!number.is_string()) return number.get<double>();
  if (text_of(number) == "Infinity") return HUGE_VAL;
  if (text_of(number) == "-Infinity") return -HUGE_VAL;
  if (text_of(number) != "NaN") fail("it is damaged: it has {} in place of a number", quote(text_of(number)));
  return NAN;
}

Document float_document(double number) {
  if (std::isfinite(number)) return number;
  if (std::isnan(number)) return "NaN";
  return number > 0 ? "Infinity" : "-Infinity";
}

Tagged untag(const Document& object) {
  const auto& members = object.get_ref<const Document::object_t&>();
  if (members.size() != 1) fail("it is damaged: {} is not one of several choices", quote(object.dump()));
  return {members.begin()->first, members.begin()->second};
}

Document tagged(const std::string& tag, Document content) {
  Document object;
  object[tag] = std::move(content);
  return object;
}

}  // namespace biopsy::pt2
