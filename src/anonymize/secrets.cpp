#include "anonymize/secrets.h"

#include <fmt/format.h>

#include <algorithm>
#include <bitset>
#include <set>

#include "anonymize/ledger.h"
#include "anonymize/names.h"
#include "base/resources.h"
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

bool is_setting(AttributeRole role) { return role == AttributeRole::kKeep || role == AttributeRole::kExtent; }

bool holds_words(const AttributeValue& value) {
  const auto* tensor = std::get_if<Tensor>(&value);
  return tensor != nullptr
             ? tensor->strings != nullptr
             : std::holds_alternative<std::string>(value) || std::holds_alternative<std::vector<std::string>>(value);
}

}  // namespace

Secrets::Secrets(const Graph& original, const NameMap& map) {
  for (const NameMap::Kept& kept : map.kept) kept_.emplace(kept.content, kept.what);
  gather_vocabulary(original);
  original.format->for_each_text(original, [&](const Text& text) { add_text(text.field, text.content); });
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
      if (is_setting(original.format->attribute_role(original, {.callee = id}, parameter))) continue;
      add_content("the default of " + quote(parameter.name), parameter.value);
    }
  }
  for (NodeId id = 0; id < std::ssize(original.nodes); ++id) {
    for (const Attribute& attribute : original.nodes[id].attributes) {
      if (is_setting(original.format->attribute_role(original, original.nodes[id], attribute))) continue;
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
      if (!holds_words(attribute.value) || !is_setting(format.attribute_role(original, node, attribute))) return;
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
  secrets_.push_back({what});
}

bool Secrets::is_innocent(const Secret& secret, bool is_model) const {
  if (secret.text.empty()) return false;
  const auto holds_it = [&](std::string_view text) { return text.contains(secret.text); };
  const auto in_own_text = [&](std::string_view name) {
    return (name.contains(".py") || name == "own_text.txt") && holds_it(resource(name));
  };
  return std::ranges::any_of(vocabulary_, holds_it) ||
         (!is_model && std::ranges::any_of(resource_names(), in_own_text));
}

std::vector<Secrets::Finding> Secrets::search(const Bytes& haystack, bool is_model) const {
  std::vector<Finding> findings;
  for (const ByteSearch::Match& match : search_.find(haystack)) {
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
  for (const ByteSearch::Match& match : search_.find(Bytes(text))) {
    if (!is_innocent(secrets_[match.id], false)) text = replace_all(std::move(text), secrets_[match.id].text, "...");
  }
  return text;
}

}  // namespace biopsy
