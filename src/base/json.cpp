#include "base/json.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace biopsy {

std::string dump(const Json& json) { return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n"; }

std::string dump_line(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json parse_json(const std::string& text, const Path& source) {
  const auto limit_depth = [&](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) {
    if (depth > limits::kMessageNesting) fail("{}: its JSON is nested more than {} deep.", source.string(), depth - 1);
    return true;
  };
  try {
    return Json::parse(naming_file(source, [&] { return as_text(text); }), limit_depth);
  } catch (const Json::exception& error) {
    fail("{}: it is not valid JSON: {}", source.string(), printable(error.what()));
  }
}

}  // namespace biopsy
