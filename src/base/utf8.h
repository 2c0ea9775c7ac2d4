// File names and a model's names are bytes, which need not be UTF-8.
#pragma once

#include <string_view>

namespace biopsy {

/// The number of bytes of the character that `text` starts with; 0 if it starts with no valid one.
size_t utf8_length(std::string_view text);

bool is_utf8(std::string_view text);

}  // namespace biopsy
