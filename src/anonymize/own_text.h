// What biopsy itself writes into a folder. A model may happen to hold the same text, which is then no leak.
#pragma once

#include <string>
#include <string_view>

namespace biopsy {

/// The text with spaces in place of each line of the scripts that biopsy embeds, and of each JSON key that is made of
/// ordinary words. Offsets stay as they were.
std::string without_own_text(std::string text);

/// Whether it is at most three ordinary words or version numbers, which any report could hold.
bool is_commonplace(std::string_view text);

}  // namespace biopsy
