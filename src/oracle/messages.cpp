#include "oracle/messages.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/utf8.h"

namespace biopsy {
namespace {

constexpr std::string_view kSeparators = " \t\r\n'\"`()[]{}<>,:;=";

}  // namespace

MessageMask::MessageMask(const Graph& original) {
  const auto add = [&](const std::string& name) {
    for (const std::string& word : split(name, kSeparators)) {
      name_parts_.insert(word);
      if (!word.contains('/')) name_parts_.insert_range(split(word, ".?"));
    }
  };
  for (const Node& node : original.nodes) {
    add(node.name);
    operators_.insert(node.op);
  }
  for (const Region& region : original.regions) {
    add(region.name);
    add(region.domain);
  }
  for (const Value& value : original.values) {
    add(value.name);
    for (const Dim& dim : value.type.dims.value_or(std::vector<Dim>{})) add(dim.symbol);
  }
}

/// Such as int8 and Conv3D, which hold a digit as names and sizes do, or stand in quotes as names do.
bool MessageMask::tells_bugs_apart(const std::string& word) const {
  static const RE2 known(
      R"((?i:(kTfLite|DT_)?(u?int|b?float|complex|fp|bf))\d+(_t|_?[eE]\d\w+)?|float|double|bool|string|)"
      R"([A-Z][A-Za-z]*(_[A-Z]+)*_?[123]D[A-Za-z]*)");
  return !name_parts_.contains(word) && (operators_.contains(word) || RE2::FullMatch(word, known));
}

std::string MessageMask::apply(std::string_view message) const {
  // Runtimes derive names of their own from a model's, and usually quote them.
  static const RE2 quoted(R"re((^|[^\w])('[^']*'|"[^"]*"))re", RE2::Latin1);
  static const RE2 source_file(R"((?:.*/)?(\w+\.(?:cc|cpp|cu|h|hpp|c|py)))", RE2::Latin1);
  std::string text(message);
  RE2::GlobalReplace(&text, quoted, "\\1 ");
  for (std::string inside; RE2::FindAndConsume(&message, quoted, nullptr, &inside);) {
    for (const std::string& word : split(inside, kSeparators)) {
      if (tells_bugs_apart(word)) text += " " + word;
    }
  }
  std::vector<std::string> words;
  for (std::string& word : split(text, kSeparators)) {
    if (std::string file; RE2::FullMatch(word, source_file, &file)) {
      words.push_back(file);
      continue;
    }
    if (name_parts_.contains(word)) continue;
    if (word.contains('/')) continue;
    for (std::string& part : split(word, ".?")) {
      const bool is_plain = !name_parts_.contains(part) && part.find_first_of("0123456789") == std::string::npos;
      if (is_plain || tells_bugs_apart(part)) words.push_back(std::move(part));
    }
  }
  // A runtime may repeat its complaint for each node at fault.
  std::unordered_set<std::string> seen;
  std::erase_if(words, [&](const std::string& word) { return !seen.insert(word).second; });
  return fmt::format("{}", fmt::join(words, " "));
}

Patterns::Patterns(const std::vector<std::string>& patterns) : texts_(patterns) {
  for (const std::string& pattern : patterns) {
    const RE2& regex = *regexes_.emplace_back(std::make_shared<RE2>("(?m)" + pattern, RE2::Quiet));
    if (!regex.ok()) fail("--fail-regex {} is not valid: {}.", quote(pattern), printable(regex.error()));
    RE2::Options by_bytes(RE2::Quiet);
    by_bytes.set_encoding(RE2::Options::EncodingLatin1);
    regexes_.push_back(std::make_shared<RE2>(regex.pattern(), by_bytes));
  }
}

std::optional<std::string> Patterns::matched_line(std::string_view output) const {
  // In UTF-8, not even "." matches the other bytes that a file name may have.
  const bool needs_bytes = !is_utf8(output);
  for (const auto& regex : regexes_) {
    if (!needs_bytes && regex->options().encoding() == RE2::Options::EncodingLatin1) continue;
    std::string_view match;
    if (!regex->Match(output, 0, output.size(), RE2::UNANCHORED, &match, 1)) continue;
    const size_t at = match.data() - output.data();
    const size_t start = at == 0 ? 0 : output.rfind('\n', at - 1) + 1;
    return std::string(trim(output.substr(start, output.find('\n', at) - start)));
  }
  return std::nullopt;
}

std::vector<Key> nodes_named_in(std::string_view message, const Graph& graph) {
  const auto is_named = [&](const std::string& name) {
    // A bare number is more likely a size or a line.
    if (name.size() < 2 || parse_number<int64_t>(name)) return false;
    for (size_t at = message.find(name); at != std::string_view::npos; at = message.find(name, at + 1)) {
      const size_t end = at + name.size();
      const bool starts = at == 0 || (kSeparators.contains(message[at - 1]) && message[at - 1] != ' ');
      if (starts && (end == message.size() || kSeparators.contains(message[end]))) return true;
    }
    return false;
  };
  std::vector<Key> keys;
  for (const NodeId id : graph.main().nodes) {
    const Node& node = graph.nodes[id];
    const auto result_is_named = [&](ValueId value) { return value != kNone && is_named(graph.values[value].name); };
    if (!graph.is_constant(node) && (is_named(node.name) || std::ranges::any_of(node.outputs, result_is_named)))
      keys.push_back(node.key);
  }
  return keys;
}

std::string without_folders(std::string message) {
  static const RE2 folders(R"re((^|[\s'"(\[=:,])~?\.{0,2}(?:/[^\s/'"():,\[\]]+)+/)re", RE2::Latin1);
  RE2::GlobalReplace(&message, folders, "\\1");
  return message;
}

}  // namespace biopsy
