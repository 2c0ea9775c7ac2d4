#include "anonymize/secrets.h"

#include <fmt/format.h>

#include <algorithm>
#include <bitset>
#include <cctype>
#include <set>

#include "anonymize/machine.h"
#include "anonymize/names.h"
#include "anonymize/own_text.h"
#include "anonymize/vocabulary.h"
#include "base/text.h"
#include "graph/format.h"
#include "graph/print.h"

namespace biopsy {
namespace {

constexpr size_t kWindow = 16;

size_t distinct_bytes(std::string_view data) {
  std::bitset<256> seen;
  for (const char byte : data) seen.set(static_cast<unsigned char>(byte));
  return seen.count();
}

/// Of linked attributes, only the floats could not come out the same by chance: the rest numbers nodes, or names modes.
bool is_setting(AttributeRole role, const AttributeValue& value) {
  if (role != AttributeRole::kLinked) return role == AttributeRole::kKeep || role == AttributeRole::kExtent;
  const std::optional<Tensor> data = as_tensor(value);
  return !data || !is_float(data->dtype);
}

bool holds_words(const AttributeValue& value) {
  const auto* tensor = std::get_if<Tensor>(&value);
  return tensor != nullptr
             ? tensor->strings != nullptr
             : std::holds_alternative<std::string>(value) || std::holds_alternative<std::vector<std::string>>(value);
}

/// Where the word first stands in the text by itself, and not as part of a longer one.
size_t find_word(std::string_view text, std::string_view word, size_t from = 0) {
  const auto is_letter = [&](size_t at) {
    return at < text.size() && std::isalnum(static_cast<uint8_t>(text[at])) != 0;
  };
  size_t at = text.find(word, from);
  while (at != std::string_view::npos && (is_letter(at - 1) || is_letter(at + word.size())))
    at = text.find(word, at + 1);
  return at;
}

/// The content of a report, a script or a log; nothing for binary data.
std::optional<std::string> text_of(const Bytes& content) {
  constexpr uint64_t kLongestText = 16 << 20;
  constexpr uint64_t kEnoughToTell = 4096;
  if (content.size() > kLongestText || content.head(kEnoughToTell).contains('\0')) return std::nullopt;
  return content.to_string();
}

}  // namespace

Secrets::Secrets(const Graph& original, const NameMap& map, uint64_t haystack_bytes)
    : search_(original.constant_bytes(), haystack_bytes) {
  for (const NameMap::Kept& kept : map.kept) kept_.emplace(kept.content, kept.what);
  gather_vocabulary(original);
  original.format->for_each_text(original, [&](const Text& text) { add_text(text.field, text.content); });
  for (const auto& [what, text] : machine_identity()) add_word(what, text);
  for (const std::string& text : map.withheld) add_word("a private setting", text);
  for (const auto& [what, bytes] : original.format->other_data(original)) add_content(what, bytes);
  std::set<Bytes> seen;
  for (ValueId id = 0; id < std::ssize(original.values); ++id) {
    const Value& value = original.values[id];
    if (value.data && (value.data->bytes.empty() || seen.insert(value.data->bytes).second)) {
      add_data("the constant " + quote(label(original, id)), *value.data);
    }
    if (!value.quantization) continue;
    add_content("the scales of " + quote(label(original, id)), value.quantization->scales);
    add_content("the quantisation of " + quote(label(original, id)), value.quantization->opaque);
  }
  for (RegionId id = 0; id < std::ssize(original.regions); ++id) {
    for (const Attribute& parameter : original.regions[id].parameters) {
      if (is_setting(original.format->attribute_role(original, {.callee = id}, parameter), parameter.value)) continue;
      add_content("the default of " + quote(parameter.name), parameter.value);
    }
  }
  for (NodeId id = 0; id < std::ssize(original.nodes); ++id) {
    for (const Attribute& attribute : original.nodes[id].attributes) {
      if (is_setting(original.format->attribute_role(original, original.nodes[id], attribute), attribute.value))
        continue;
      add_content(describe(original, {.node = id, .attribute = attribute.name}), attribute.value);
    }
  }
}

void Secrets::gather_vocabulary(const Graph& original) {
  const Format& format = *original.format;
  for (std::string& text : format.fixed_text()) vocabulary_.insert(std::move(text));
  for (const ValueId id : values_named_by_runtime(original)) vocabulary_.insert(original.values[id].name);
  const auto add_keywords = [&](const Node& node, const std::vector<Attribute>& attributes) {
    for_each_attribute(attributes, [&](const Attribute& attribute) {
      if (node.callee == kNone || format.is_public_function(original.regions[node.callee]))
        vocabulary_.insert(attribute.name);
      if (!holds_words(attribute.value) ||
          !is_setting(format.attribute_role(original, node, attribute), attribute.value))
        return;
      for (const Bytes& word : searchable_content(attribute.value)) vocabulary_.insert(word.to_string());
    });
  };
  for (const Node& node : original.nodes) {
    vocabulary_.insert({node.op, node.domain});
    add_keywords(node, node.attributes);
  }
  for (RegionId id = 0; id < std::ssize(original.regions); ++id) {
    const Region& region = original.regions[id];
    if (region.is_function && format.is_public_function(region)) vocabulary_.insert(region.name);
    if (format.is_public_domain(region.domain)) vocabulary_.insert(region.domain);
    add_keywords({.callee = id}, region.parameters);
  }
  for (const Import& import : original.imports) {
    if (format.is_public_domain(import.domain)) vocabulary_.insert(import.domain);
  }
}

bool Secrets::is_kept(const Bytes& content) {
  const auto found = kept_.empty() ? kept_.end() : kept_.find(content.content_hash());
  if (found == kept_.end()) return false;
  if (!found->second.empty()) disclosed_.push_back(std::exchange(found->second, {}));
  return true;
}

void Secrets::add_text(std::string_view field, std::string_view text) {
  const std::string whole(text);
  if (text.empty() || vocabulary_.contains(whole) || texts_.contains(whole) || is_kept(Bytes(whole))) return;
  if (is_numbered_name(text) || is_version(text)) return;
  texts_[whole] = secrets_.size();
  constexpr size_t kFewestLetters = 3;
  if (text.size() >= ByteSearch::kShortestNeedle && distinct_bytes(text) >= kFewestLetters)
    search_.add_needle(text, secrets_.size());
  secrets_.push_back({std::string(field), whole});
  if (!text.contains('\n')) return;
  for (const std::string& line : split(text, "\r\n")) {  // One line of a stack trace is a leak too.
    if (trim(line).size() >= kWindow) add_text(field, trim(line));
  }
}

void Secrets::add_word(const std::string& what, const std::string& word) {
  constexpr size_t kShortestWord = 3;
  // "root", "/tmp" and "localhost" could be anyone's, and a short number anything.
  const auto is_anyones = [](const std::string& part) {
    constexpr size_t kLongestCount = 3;
    return is_ordinary_word(part) || part.size() == 1 || is_one_of(part, "home user localhost") ||
           (part.size() <= kLongestCount && parse_number<int>(part));
  };
  const std::vector<std::string> parts = split(word, "/");
  if (word.size() < kShortestWord || (parts.size() <= 1 && std::ranges::all_of(parts, is_anyones))) return;
  add_text(what, word);
  const auto known = texts_.find(word);
  if (known != texts_.end() && word.size() < ByteSearch::kShortestNeedle) short_words_.push_back(known->second);
}

std::vector<NameMap::Kept> Secrets::allow(const Ledger& ledger) {
  std::vector<NameMap::Kept> entries;
  for (const Ledger::Kept& kept : ledger.kept) {
    if (kept.reason != Ledger::Reason::kSpared) continue;
    for (const Bytes& content : kept.content) {
      for (const ByteSearch::Match& match : search_.find(content)) {
        Secret& secret = secrets_[match.id];
        if (!secret.text.empty() || std::exchange(secret.allowed, true)) continue;
        entries.push_back(
            {secret.what + ": part of it is original data that the failure needs", secret.data.content_hash()});
      }
    }
  }
  return entries;
}

void Secrets::add_data(const std::string& what, const Tensor& data) { add_content(what, data); }

void Secrets::add_content(const std::string& what, const AttributeValue& value) {
  for (const Bytes& part : searchable_content(value)) {
    if (holds_words(value)) {
      add_text(what, part.to_string());
    } else if (part.size() >= ByteSearch::kShortestNeedle && !is_kept(part)) {
      add_bytes(what, part);
    }
  }
}

void Secrets::add_bytes(const std::string& what, const Bytes& bytes) {
  // Shapes, masks and round numbers have few distinct bytes, and turn up anywhere by chance.
  constexpr size_t kFewestDistinct = 7;
  const std::string start = bytes.head(2 * ByteSearch::kBlockSize);
  for (size_t at = 0; at + ByteSearch::kShortestNeedle <= start.size(); at += kWindow) {
    const std::string_view window = std::string_view(start).substr(at, kWindow);
    if (distinct_bytes(window) < kFewestDistinct) continue;
    search_.add_needle(window, secrets_.size());
    break;
  }
  search_.add_blocks(bytes, secrets_.size());
  secrets_.push_back({.what = what, .data = bytes});
}

bool Secrets::is_innocent(const Secret& secret, bool is_model) const {
  if (secret.text.empty()) return secret.allowed;
  const auto holds_it = [&](std::string_view text) { return text.contains(secret.text); };
  return std::ranges::any_of(vocabulary_, holds_it) || (!is_model && is_commonplace(secret.text));
}

std::vector<ByteSearch::Match> Secrets::find_in_text(const std::string& text) const {
  std::vector<ByteSearch::Match> matches = search_.find(Bytes(text));
  for (const size_t id : short_words_) {
    if (const size_t at = find_word(text, secrets_[id].text); at != std::string::npos)
      matches.push_back({id, at, false});
  }
  return matches;
}

std::vector<Secrets::Finding> Secrets::search(const Bytes& haystack, bool is_model) const {
  const std::optional<std::string> text = is_model ? std::nullopt : text_of(haystack);
  std::vector<Finding> findings;
  for (const ByteSearch::Match& match : text ? find_in_text(without_own_text(*text)) : search_.find(haystack)) {
    const Secret& secret = secrets_[match.id];
    if (is_innocent(secret, is_model)) continue;
    findings.push_back(
        {fmt::format("offset {}", match.offset),
         secret.text.empty() ? "data of " + secret.what : fmt::format("{} ({})", quote(secret.text), secret.what)});
  }
  return findings;
}

std::optional<std::string> Secrets::match(std::string_view text) const {
  const auto found = texts_.find(std::string(text));
  if (found == texts_.end()) return std::nullopt;
  return fmt::format("{} ({})", quote(text), secrets_[found->second].what);
}

std::string Secrets::redact(std::string text) const {
  for (const ByteSearch::Match& match : find_in_text(text)) {
    const Secret& secret = secrets_[match.id];
    if (secret.text.empty() || is_innocent(secret, false)) continue;
    if (secret.text.size() >= ByteSearch::kShortestNeedle) text = replace_all(std::move(text), secret.text, "...");
    for (size_t at = find_word(text, secret.text); at != std::string::npos; at = find_word(text, secret.text, at + 1))
      text.replace(at, secret.text.size(), "...");
  }
  return text;
}

}  // namespace biopsy
