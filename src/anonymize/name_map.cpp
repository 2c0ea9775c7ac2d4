#include "anonymize/name_map.h"

#include <re2/re2.h>

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"

namespace biopsy {
namespace {

bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_inside_word(std::string_view text, size_t at) {
  const auto is_alphanumeric = [](unsigned char c) { return std::isalnum(c) != 0; };
  return at > 0 && at < text.size() && is_alphanumeric(text[at - 1]) && is_alphanumeric(text[at]);
}

/// Such as X__12, or nothing. Its form is so rare that it counts even after small letters, as in an escaped "\nX__12".
std::string_view tag_at(std::string_view text, size_t at) {
  if (!is_capital(text[at]) || text.substr(at + 1, 2) != "__" || (at > 0 && is_capital(text[at - 1]))) return {};
  size_t end = at + 3;
  while (end < text.size() && is_digit(text[end])) ++end;
  return end > at + 3 ? text.substr(at, end - at) : std::string_view();
}

}  // namespace

bool is_numbered_name(std::string_view name) {
  static const RE2 numbered(R"([XNGFMADSRW]__\d{1,9}|[XN]\d{1,3}|(XX+|NN+)\d{1,7}|9000\d{5})", RE2::Latin1);
  return RE2::FullMatch(name, numbered);
}

void NameMap::add_exceptions_of(const NameMap& other) {
  kept.append_range(other.kept);
  withheld.append_range(other.withheld);
}

Path NameMap::file_at(const Path& place) {
  return std::filesystem::is_regular_file(place / "names.json") ? place / "names.json" : place;
}

NameMap NameMap::read(const Path& place) {
  const Path path = file_at(place);
  const Json json = parse_json(read_file(path), path);
  NameMap map;
  try {
    if (json.at("version").get<int>() > kJsonVersion)
      fail("{}: a newer biopsy wrote this map. Update biopsy.", path.string());
    for (const Json& entry : json.at("names")) map.names.push_back({entry.at("original"), entry.at("scrambled")});
    for (const Json& entry : json.value("kept", Json::array())) {
      map.kept.push_back(
          {entry.at("what"), parse_number<uint64_t>(entry.at("content").get<std::string>()).value_or(0)});
    }
    map.withheld = json.value("withheld", std::vector<std::string>{});
  } catch (const Json::exception& error) {
    fail(
        "{}: it is not a name map ({}). Give the .private.json file from scramble, or names.json from a repro's "
        "private folder.",
        path.string(), printable(error.what()));
  }
  return map;
}

void NameMap::write(const Path& path) const {
  Json json = {{"version", kJsonVersion}, {"names", Json::array()}, {"kept", Json::array()}};
  for (const Entry& entry : names)
    json["names"].push_back({{"original", entry.original}, {"scrambled", entry.scrambled}});
  // As text, since many JSON tools round 64-bit numbers.
  for (const Kept& entry : kept)
    json["kept"].push_back({{"what", entry.what}, {"content", std::to_string(entry.content)}});
  if (!withheld.empty()) json["withheld"] = withheld;
  write_file(path, Bytes(dump(json)), Access::kOwnerOnly);
}

void Renamer::reserve(const std::string& name) {
  // Only these could be generated.
  if (method_ == NamingMethod::kLetters ||
      (!name.empty() && is_digit(name.back()) && (is_capital(name[0]) || parse_number<double>(name)))) {
    taken_.insert(name);
  }
}

std::string Renamer::rename(NameKind kind, const std::string& name) {
  if (name.empty()) return name;
  const bool by_letters = method_ == NamingMethod::kLetters && kind != NameKind::kWord;
  if (by_letters && std::ranges::none_of(name, is_capital)) return name;
  const auto [entry, is_new] = known_.try_emplace(static_cast<char>(kind) + name, entries_.size());
  if (is_new) {
    std::string fresh = candidate(kind, name, 0);
    for (int attempt = 1; !taken_.insert(fresh).second; ++attempt) fresh = candidate(kind, name, attempt);
    entries_.push_back({name, std::move(fresh)});
  }
  return entries_[entry->second].scrambled;
}

std::string Renamer::candidate(NameKind kind, const std::string& name, int attempt) {
  const char letter = static_cast<char>(kind);
  const uint64_t number = counters_[kind]++;
  // A model may cast such a word to a number.
  if (kind == NameKind::kWord && parse_number<double>(name)) return std::to_string(900'000'000 + number);
  if (method_ == NamingMethod::kTag || kind == NameKind::kWord) return fmt::format("{}__{}", letter, number);
  if (method_ == NamingMethod::kPad) {
    const std::string digits = std::to_string(number);
    return std::string(name.size() > digits.size() ? name.size() - digits.size() : 1, letter) + digits;
  }
  Random random(combine(combine(seed_, letter), number));
  std::string result = name;
  for (char& c : result) c = is_capital(c) ? static_cast<char>('A' + random.below(26)) : c;
  constexpr int kPatience = 100;  // One capital gives only 26 choices, which may all be taken.
  return attempt < kPatience ? result : fmt::format("{}_{}", result, number);
}

Unscrambler::Unscrambler(const NameMap& map) {
  for (const auto& [original, scrambled] : map.names) {
    originals_[scrambled] = original;
    original_names_.insert(original);
    if (scrambled.empty()) continue;
    lengths_.insert(scrambled.size());
    first_letters_.set(static_cast<uint8_t>(scrambled[0]));
  }
}

std::string Unscrambler::name(const std::string& scrambled) {
  if (const auto found = originals_.find(scrambled); found != originals_.end()) {
    ++replaced_;
    return found->second;
  }
  // X__1_scale may not become w_scale if the model had a value of that name too.
  const uint64_t before = replaced_;
  std::string derived = text(scrambled);
  if (!original_names_.contains(derived)) return derived;
  replaced_ = before;
  return scrambled;
}

size_t Unscrambler::name_at(std::string_view text, size_t at) const {
  const auto is_known = [&](std::string_view name) { return originals_.contains(std::string(name)); };
  if (!is_inside_word(text, at)) {
    for (const size_t length : lengths_) {
      if (length > text.size() - at || is_inside_word(text, at + length)) continue;
      if (is_known(text.substr(at, length))) return length;
    }
  }
  const std::string_view tag = tag_at(text, at);
  return !tag.empty() && is_known(tag) ? tag.size() : 0;
}

std::string Unscrambler::text(std::string_view scrambled) {
  std::string result;
  const auto may_start_name = [&](char c) { return is_capital(c) || first_letters_[static_cast<uint8_t>(c)]; };
  for (size_t at = 0; at < scrambled.size();) {
    if (!may_start_name(scrambled[at])) {
      result += scrambled[at++];
    } else if (const size_t length = name_at(scrambled, at); length > 0) {
      result += originals_.at(std::string(scrambled.substr(at, length)));
      ++replaced_;
      at += length;
    } else {
      if (const std::string_view tag = tag_at(scrambled, at); !tag.empty()) unknown_.emplace(tag);
      result += scrambled[at++];
    }
  }
  return result;
}

}  // namespace biopsy
