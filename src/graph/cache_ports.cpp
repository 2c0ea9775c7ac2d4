#include "graph/cache_ports.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>

namespace biopsy {
namespace {

constexpr size_t kFewestToFold = 4;

/// A name is kept or varies word by word, so the "key" of "past_key_values" is compared like any other.
std::vector<std::string> words_of(std::string_view name) {
  static const RE2 word_pattern("([0-9]+|[A-Za-z]+|[^0-9A-Za-z]+)", RE2::Latin1);
  std::vector<std::string> words;
  for (std::string word; RE2::Consume(&name, word_pattern, &word);) words.push_back(word);
  return words;
}

bool is_number(const std::string& word) { return word.find_first_not_of("0123456789") == std::string::npos; }

/// Empty for a port that is no cache.
std::string pattern_of(const std::string& name) {
  static const RE2 cache("(?i)past|present|cache|key|value|kv");
  static const RE2 half("key|value|k|v");
  if (!RE2::PartialMatch(name, cache)) return "";
  std::string pattern;
  for (const std::string& word : words_of(name))
    pattern += is_number(word) ? "0" : RE2::FullMatch(word, half) ? "k" : word;
  return pattern;
}

std::string common_name(const std::vector<std::string>& names, const std::vector<size_t>& members) {
  std::vector<std::vector<std::string>> choices;
  for (const size_t member : members) {
    const std::vector<std::string> words = words_of(names[member]);
    choices.resize(words.size());
    for (size_t i = 0; i < words.size(); ++i) {
      if (!std::ranges::contains(choices[i], words[i])) choices[i].push_back(words[i]);
    }
  }
  std::string name;
  for (std::vector<std::string>& words : choices) {
    std::ranges::sort(words, {}, [](const std::string& word) { return std::pair(word.size(), word); });
    name += words.size() == 1
                ? words[0]
                : fmt::format("{{{}{}{}}}", words.front(), is_number(words[0]) ? ".." : ",", words.back());
  }
  return name;
}

}  // namespace

std::vector<PortGroup> group_cache_ports(const std::vector<std::string>& names, const std::vector<std::string>& types) {
  std::map<std::pair<std::string, std::string>, std::vector<size_t>> alike;
  for (size_t i = 0; i < names.size(); ++i) alike[{pattern_of(names[i]), types[i]}].push_back(i);
  std::vector<PortGroup> groups;
  for (const auto& [kind, members] : alike) {
    if (!kind.first.empty() && members.size() >= kFewestToFold) {
      groups.push_back({common_name(names, members), members});
    } else {
      for (const size_t member : members) groups.push_back({names[member], {member}});
    }
  }
  std::ranges::sort(groups, {}, &PortGroup::members);
  return groups;
}

}  // namespace biopsy
