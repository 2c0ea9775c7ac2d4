#include "formats/pt2/literals.h"

#include "formats/pt2/types.h"

namespace biopsy::pt2 {
namespace {

int64_t truth_of(const Document& flag) { return flag.get<bool>() ? 1 : 0; }

template <typename Read>
auto read_each(const Document& list, const Read& read) {
  std::vector<std::decay_t<decltype(read(list))>> items;
  for (const Document& item : items_of(list)) items.push_back(read(item));
  return items;
}

/// "as_int_lists" holds "as_ints".
std::string tag_of_rows(const std::string& tag) { return replace_all(tag, "_lists", "s"); }

class LiteralWriter {
 public:
  explicit LiteralWriter(const std::string& tag) : tag_(tag) {}

  Document operator()(std::monostate /*nothing*/) const { return true; }
  Document operator()(int64_t number) const { return tag_.contains("bool") ? Document(number != 0) : Document(number); }
  Document operator()(double number) const { return float_document(number); }
  Document operator()(const Bytes& json) const { return parse_document(json); }
  Document operator()(const Attribute& row) const { return std::visit(*this, row.value); }

  Document operator()(const std::string& text) const {
    if (is_enumeration(tag_)) return enumerator_number(tag_, text);
    return tag_ == "as_device" ? device_document(device_named(text)) : Document(text);
  }

  template <typename T>
  Document operator()(const std::vector<T>& items) const {
    Document list = Document::array();
    for (const T& item : items) list.push_back((*this)(item));
    if (tag_ == "as_complex") return {{"real", list.at(0)}, {"imag", list.at(1)}};
    return list;
  }

  Document operator()(const auto& /*other*/) const { throw std::logic_error("an attribute is no literal of PyTorch"); }

 private:
  const std::string& tag_;
};

}  // namespace

bool is_enumeration(const std::string& tag) { return is_one_of(tag, "as_scalar_type as_layout as_memory_format"); }

AttributeValue read_literal(const std::string& tag, const Document& content) {
  if (tag == "as_none") return std::monostate{};
  if (tag == "as_int") return integer_of(content);
  if (tag == "as_bool") return truth_of(content);
  if (tag == "as_float") return float_of(content);
  if (tag == "as_string" || tag == "as_operator") return text_of(content);
  if (tag == "as_ints") return read_each(content, integer_of);
  if (tag == "as_bools") return read_each(content, truth_of);
  if (tag == "as_floats") return read_each(content, float_of);
  if (tag == "as_strings") return read_each(content, text_of);
  if (tag == "as_complex") return std::vector{float_of(content.at("real")), float_of(content.at("imag"))};
  if (tag == "as_device") return device_name(read_device(content));
  if (is_enumeration(tag)) {
    const std::string_view name = enumerator_name(tag, integer_of(content));
    return name.empty() ? AttributeValue(integer_of(content)) : std::string(name);
  }
  if (tag == "as_int_lists" || tag == "as_float_lists") {
    return read_each(content, [&](const Document& row) { return Attribute{"", read_literal(tag_of_rows(tag), row)}; });
  }
  const std::string json = bytes_of(content).to_string();
  if (json.contains("\"name\":") || json.contains("\"as_name\":")) {
    fail(
        "a node takes values inside an argument of the kind {}, which biopsy cannot follow. Export the model without "
        "that operator, which may be a Triton kernel or a method of a custom object",
        quote(tag));
  }
  return Bytes(json);
}

Document literal_document(const std::string& tag, const AttributeValue* value) {
  if (value != nullptr) return tagged(tag, std::visit(LiteralWriter(tag), *value));
  if (tag == "as_string") return tagged(tag, "");
  return is_one_of(tag, "as_ints as_strings") ? tagged(tag, Document::array()) : tagged("as_none", true);
}

}  // namespace biopsy::pt2
