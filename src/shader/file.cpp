#include "shader/file.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace biopsy::shader {
namespace {

/// GLSL may start with a brace too, but it has no strings. JSON behind a stray first line must not pass for GLSL.
bool looks_like_json(std::string_view text) {
  text = trim(text);
  return text.contains("\"source\":") || text.starts_with('[') ||
         (text.starts_with('{') && trim(text.substr(1)).starts_with('"'));
}

std::vector<std::string> names_under(const Json& json, const char* key) {
  const Json names = json.value(key, Json::array());
  if (!names.is_array() || !std::ranges::all_of(names, &Json::is_string)) fail("its '{}' is not a list of names", key);
  return names;
}

Shader from_json(const Json& json) {
  if (!json.contains("source") || !json["source"].is_string()) fail("it has no 'source' with the template's text");
  // A misspelt list would leave its names unchanged.
  const std::vector<std::string> keys = {"source", "parameters", "objects", "shared", "version"};
  for (const auto& item : json.items()) {
    if (!std::ranges::contains(keys, item.key()))
      fail("it has the key {}, which is none of {}", quote(item.key()), list_of(keys));
  }
  return {json["source"], names_under(json, "parameters"), names_under(json, "objects"), names_under(json, "shared")};
}

}  // namespace

File File::read(const Path& path) {
  return naming_file(path, [&]() -> File {
    const std::string text = as_text(read_file(path));
    if (text.contains('\0')) fail("it is not UTF-8 text. Give a template's text; a model file holds no shaders");
    if (trim(text).empty()) fail("the file is empty");
    if (!looks_like_json(text)) return {.shader = {.source = text}};
    return {.shader = from_json(parse_json(text, path)), .is_json = true};
  });
}

std::string File::text() const { return is_json ? dump(json_of(shader)) : shader.source; }

}  // namespace biopsy::shader

namespace biopsy {

Record record_of(const Shader& shader) {
  return {"Shader",
          {{"version", kJsonVersion},
           {"source", shader.source},
           {"parameters", shader.parameters},
           {"objects", shader.objects},
           {"shared", shader.shared}}};
}

}  // namespace biopsy
