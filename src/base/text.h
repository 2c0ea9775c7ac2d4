#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace biopsy {

/// A text file's content without its byte order mark. Throws `Error` for UTF-16 and binary data.
std::string as_text(std::string bytes);

/// Escapes control characters, so that text from a model cannot drive a terminal or break a line.
std::string printable(std::string_view text);

/// 'text', printable and cut to a length that suits a message.
std::string quote(std::string_view text);

/// One word for a POSIX shell.
std::string shell_quote(std::string_view text);
/// The same for people, so without quotes where it needs none.
std::string shell_word(std::string_view text);

/// Keeps letters, digits, '-' and '_' only, for use inside a file name.
std::string file_name_part(std::string_view text);

/// "1 node", "3 nodes"
std::string count_of(uint64_t count, std::string_view noun);

/// "512 B", "1.5 MB"
std::string format_bytes(uint64_t bytes);

/// "1.25 ms"
std::string format_seconds(double seconds);

/// "a, b, c and 4 more"
std::string list_of(std::span<const std::string> items, size_t most = 8);

/// " Did you mean 'a' or 'b'?", or nothing when no candidate is close.
std::string suggest(std::string_view wanted, std::span<const std::string> candidates);

/// Splits at each of `separators`, leaving out empty parts.
std::vector<std::string> split(std::string_view text, std::string_view separators);

/// Whether `word` is one of the space-separated `words`.
bool is_one_of(std::string_view word, std::string_view words);
std::string_view trim(std::string_view text);

std::string replace_all(std::string text, std::string_view from, std::string_view to);

/// A heading and its indented lines; nothing if there are none.
std::string section(std::string_view heading, const std::vector<std::string>& lines);

/// Makes each line printable, and indents it.
std::string indented(std::string_view text);

/// Nothing unless the whole text, spaces aside, is one number.
template <typename T>
std::optional<T> parse_number(std::string_view text) {
  text = trim(text);
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

}  // namespace biopsy
