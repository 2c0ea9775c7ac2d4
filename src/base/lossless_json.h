// JSON whose strings may hold any bytes, as file names do. A byte that is no part of a UTF-8 character is written as
// \udc80 to \udcff, which is how Python spells it in a path.
#pragma once

#include <string_view>

#include "base/json.h"

namespace biopsy {

/// On one line if `indent` is negative.
std::string write_lossless(const Json& json, int indent);

/// Throws `Error` past this depth. The library's own way to limit it takes quadratic time on long lists.
void check_json_nesting(std::string_view text, int most);

/// Throws `Json::exception`, or `Error` for nesting past the limit.
Json read_lossless(std::string_view text);

/// Null for text that is not JSON.
Json json_or_null(std::string_view text);

}  // namespace biopsy
