// The words that say nothing about anyone: plain English, and what runtimes and our own reports speak of.
#pragma once

#include <string_view>

namespace biopsy {

/// In any case, and with the usual endings.
bool is_ordinary_word(std::string_view word);

/// "1.26.0" or "2.4.0rc1", but no address of four numbers.
bool is_version(std::string_view text);

}  // namespace biopsy
