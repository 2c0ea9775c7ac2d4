// Text from outside, such as a runtime's message or a runner's settings, could hold anything. So it is rebuilt from
// what is known to be public, and never searched for what looks private.
#pragma once

#include <string>
#include <string_view>
#include <unordered_set>

#include "graph/graph.h"

namespace biopsy {

class PublicText {
 public:
  /// Ordinary words, identifiers made of them, small numbers and numbered names.
  PublicText() = default;
  /// Also all that this anonymous model shows anyway: its names, operators, attributes, keywords and sizes.
  explicit PublicText(const Graph& shipped);

  /// The message with "..." in place of each stretch that is not public. Of a path, only a public file name stays.
  std::string rebuild(std::string_view message) const;
  /// The same for a text whose short numbers are known to be harmless, such as a runtime's name and version.
  std::string rebuild_words(std::string_view text) const;

  /// Whether it is one public word, identifier, number or file name.
  bool is_public(std::string_view term) const;

 private:
  bool is_public_identifier(std::string_view identifier) const;
  bool is_public_number(std::string_view number) const;
  bool is_public_file_name(std::string_view name) const;
  int unexplained_digits(std::string_view term) const;
  std::string without_private_numbers(const std::string& text) const;
  std::string rebuild_line(std::string line) const;
  std::string rebuild_word(std::string_view word) const;
  std::string rebuild_path(std::string_view path) const;

  std::unordered_set<std::string> shown_;
};

/// A private build may add a suffix of its own to its version.
std::string public_version(const std::string& text);

/// Whether a report may name this key of a runner, such as "config.session.disable_prepacking".
bool is_public_key(std::string_view key);

/// The key if so, and else "KEY".
std::string shown_key(std::string_view key);

/// Whether a report may give both the key and its value.
bool is_public_setting(std::string_view key, std::string_view value);

}  // namespace biopsy
