#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "biopsy/common.h"

namespace biopsy {

/// Keeps keys in the order written. Looking one up is linear, so large tables are arrays.
using Json = nlohmann::ordered_json;

/// The `version` of every document that we print or store.
constexpr int kJsonVersion = 1;

/// Indented, with a final newline. Names that are not valid UTF-8 get replacement characters.
std::string dump(const Json& json);
std::string dump_line(const Json& json);

/// `source` names the text in the error message.
Json parse_json(const std::string& text, const Path& source);

}  // namespace biopsy
