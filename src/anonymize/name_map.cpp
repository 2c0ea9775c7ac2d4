#include "anonymize/name_map.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"

namespace biopsy {
namespace {

bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }

}  // namespace

NameMap NameMap::read(const Path& path) {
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
  write_file(path, Bytes(dump(json)), Access::kOwnerOnly);
}

void Renamer::reserve(const std::string& name) {
  // Only these could be generated.
  if (method_ == NamingMethod::kLetters ||
      (!name.empty() && std::isdigit(static_cast<unsigned char>(name.back())) != 0 &&
       (is_capital(name[0]) || parse_number<double>(name)))) {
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
  std::set<size_t, std::greater<>> lengths;
  for (const auto& [original, scrambled] : map.names) {
    originals_[scrambled] = original;
    if (!scrambled.empty()) lengths.insert(scrambled.size());
  }
  lengths_.assign(lengths.begin(), lengths.end());
}

std::string Unscrambler::name(const std::string& scrambled) {
  const auto found = originals_.find(scrambled);
  if (found == originals_.end()) return scrambled;
  ++replaced_;
  return found->second;
}

std::string Unscrambler::text(std::string_view scrambled) {
  const auto is_boundary = [&](size_t at) {
    return at == 0 || at == scrambled.size() || !is_word_character(scrambled[at - 1]) ||
           !is_word_character(scrambled[at]);
  };
  std::string result;
  for (size_t at = 0; at < scrambled.size();) {
    const auto is_name = [&](size_t length) {
      return length <= scrambled.size() - at && is_boundary(at + length) &&
             originals_.contains(std::string(scrambled.substr(at, length)));
    };
    const auto length = is_boundary(at) ? std::ranges::find_if(lengths_, is_name) : lengths_.end();
    if (length == lengths_.end()) {
      result += scrambled[at++];
    } else {
      result += name(std::string(scrambled.substr(at, *length)));
      at += *length;
    }
  }
  return result;
}

}  // namespace biopsy
