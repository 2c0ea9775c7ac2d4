#include "base/lossless_json.h"

#include <re2/re2.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/utf8.h"

// The library takes neither such bytes nor their escapes. So inside it each is marked: a NUL, followed by the byte in
// hexadecimal. A real NUL is marked in the same way.

namespace biopsy {
namespace {

constexpr int kHexadecimal = 16;

std::string marked(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = text[0] == '\0' ? 0 : utf8_length(text);
    if (length == 0) {
      result += fmt::format("{}{:02x}", '\0', static_cast<uint8_t>(text[0]));
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

Json with_marks(const Json& json) {
  if (json.is_string()) return marked(json.get_ref<const std::string&>());
  if (json.is_primitive()) return json;
  Json result(json.type());
  for (const auto& [key, item] : json.items()) {
    if (json.is_object()) {
      result[marked(key)] = with_marks(item);
    } else {
      result.push_back(with_marks(item));
    }
  }
  return result;
}

void unmark(std::string& text) {
  size_t length = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    char byte = text[at];
    if (byte == '\0') {
      byte = static_cast<char>(std::stoi(text.substr(at + 1, 2), nullptr, kHexadecimal));
      at += 2;
    }
    text[length++] = byte;
  }
  text.resize(length);
}

Json without_marks(Json json) {
  if (json.is_string()) unmark(json.get_ref<std::string&>());
  if (json.is_primitive()) return json;
  Json result(json.type());
  for (const auto& entry : json.items()) {
    Json item = without_marks(std::move(entry.value()));
    if (json.is_object()) {
      std::string key = entry.key();
      unmark(key);
      result[key] = std::move(item);
    } else {
      result.push_back(std::move(item));
    }
  }
  return result;
}

/// Replaces each escape in JSON text that `pattern` matches. `replace` gets its one group; where that is empty, the
/// match stays.
template <typename Replace>
std::string replace_escapes(std::string_view text, const RE2& pattern, const Replace& replace) {
  std::string result;
  for (size_t at = text.find('\\'); at != std::string_view::npos; at = text.find('\\')) {
    result += text.substr(0, at);
    text.remove_prefix(at);
    const std::string_view escape = text;
    std::string byte;
    if (!RE2::Consume(&text, pattern, &byte)) text.remove_prefix(std::min<size_t>(2, text.size()));
    result += byte.empty() ? std::string(escape.substr(0, escape.size() - text.size())) : replace(byte);
  }
  return result.append(text);
}

}  // namespace

void check_json_nesting(std::string_view text, int most) {
  int depth = 0;
  bool is_in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\\') ++at;
    if (c == '"') is_in_string = !is_in_string;
    if (is_in_string) continue;
    if (c == '[' || c == '{') ++depth;
    if (c == ']' || c == '}') --depth;
    if (depth > most) fail("its JSON is nested more than {} deep", most);
  }
}

std::string write_lossless(const Json& json, int indent) {
  try {
    return json.dump(indent);
  } catch (const Json::type_error&) {  // It holds such a byte.
    static const RE2 mark(R"(\\u0000(..))", RE2::Latin1);
    return replace_escapes(with_marks(json).dump(indent), mark,
                           [](const std::string& byte) { return (byte == "00" ? "\\u00" : "\\udc") + byte; });
  }
}

Json read_lossless(std::string_view text) {
  check_json_nesting(text, limits::kMessageNesting);
  if (!text.contains("\\udc") && !text.contains("\\uDC")) return Json::parse(text);
  // The first alternative is a character outside the basic plane, whose second half may look like a byte.
  static const RE2 escape(R"(\\u(?i:d[89ab]..\\u....|(0000|dc[89a-f][0-9a-f])))", RE2::Latin1);
  const auto mark = [](const std::string& code) { return "\\u0000" + code.substr(2); };
  return without_marks(Json::parse(replace_escapes(text, escape, mark)));
}

Json json_or_null(std::string_view text) {
  try {
    return read_lossless(text);
  } catch (const Json::exception&) {
    return nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace biopsy
