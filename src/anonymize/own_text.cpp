#include "anonymize/own_text.h"

#include <re2/re2.h>

#include <algorithm>
#include <unordered_set>

#include "anonymize/vocabulary.h"
#include "base/resources.h"
#include "base/text.h"

namespace biopsy {
namespace {

bool is_import(std::string_view line) { return line.starts_with("import ") || line.starts_with("from "); }

struct Scripts {
  std::unordered_set<std::string> lines;
  std::unordered_set<std::string> import_words;  // `run.py` merges the imports of several scripts.
};

const Scripts& scripts() {
  static const Scripts all = [] {
    Scripts found;
    for (const std::string_view name : resource_names()) {
      if (!name.contains(".py") || name.starts_with("spec/")) continue;
      for (const std::string& line : split(resource(name), "\n")) {
        found.lines.insert(line);
        if (is_import(line)) found.import_words.insert_range(split(line, " ,"));
      }
    }
    return found;
  }();
  return all;
}

bool is_own_line(std::string_view line) {
  const auto is_imported = [](const std::string& word) { return scripts().import_words.contains(word); };
  return scripts().lines.contains(std::string(line)) ||
         (is_import(line) && std::ranges::all_of(split(line, " ,"), is_imported));
}

/// The key that a line of our JSON starts with, if it has one.
std::string_view ordinary_key(std::string_view line) {
  static const RE2 member(R"re( +"([a-z_]+)": .*)re", RE2::Latin1);
  std::string_view key;
  const bool is_member = RE2::FullMatch(line, member, &key);
  return is_member && std::ranges::all_of(split(key, "_"), is_ordinary_word) ? key : line.substr(0, 0);
}

}  // namespace

std::string without_own_text(std::string text) {
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find('\n', start), text.size());
    const std::string_view line = std::string_view(text).substr(start, end - start);
    const std::string_view ours = is_own_line(line) ? line : ordinary_key(line);
    std::fill_n(text.begin() + (ours.data() - text.data()), ours.size(), ' ');
    start = end + 1;
  }
  return text;
}

bool is_commonplace(std::string_view text) {
  constexpr size_t kMostWords = 3;
  const std::vector<std::string> words = split(text, " ");
  const auto is_common = [](const std::string& word) {
    return is_ordinary_word(word) || is_version(word) || is_one_of(word, "x86_64 aarch64 ai-edge-litert");
  };
  return words.size() <= kMostWords && std::ranges::all_of(words, is_common);
}

}  // namespace biopsy
