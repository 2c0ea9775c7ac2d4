#include "base/json.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace biopsy {

std::string dump(const Json& json) { return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n"; }

std::string dump_line(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json parse_json(const std::string& text, const Path& source) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    fail("{}: it is saved as UTF-16. Save it as UTF-8.", source.string());
  }
  const auto limit_depth = [&](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) {
    if (depth > limits::kMessageNesting) fail("{}: its JSON is nested more than {} deep.", source.string(), depth - 1);
    return true;
  };
  try {
    return Json::parse(text, limit_depth);
  } catch (const Json::exception& error) {
    fail("{}: it is not valid JSON: {}", source.string(), printable(error.what()));
  }
}

}  // namespace biopsy
