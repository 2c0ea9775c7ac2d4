#include "base/json.h"

#include "base/error.h"
#include "base/lossless_json.h"
#include "base/text.h"

namespace biopsy {

std::string dump(const Json& json) { return write_lossless(json, 1) + "\n"; }

std::string dump_line(const Json& json) { return write_lossless(json, -1); }

Json parse_json(const std::string& text, const Path& source) {
  try {
    return naming_file(source, [&] { return read_lossless(as_text(text)); });
  } catch (const Json::exception& error) {
    fail("{}: it is not valid JSON: {}", source.string(), printable(error.what()));
  }
}

}  // namespace biopsy
