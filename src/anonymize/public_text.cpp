#include "anonymize/public_text.h"

#include <re2/re2.h>

#include <algorithm>
#include <bit>

#include "anonymize/name_map.h"
#include "anonymize/vocabulary.h"
#include "base/text.h"

namespace biopsy {
namespace {

constexpr std::string_view kGap = "...";

/// The text with each match of `pattern`, which has to be one group, passed through `change`.
template <typename Change>
std::string replace_each(std::string_view text, const RE2& pattern, const Change& change) {
  std::string result;
  std::string_view rest = text;
  const char* copied = text.begin();
  for (std::string_view match; RE2::FindAndConsume(&rest, pattern, &match);) {
    result.append(copied, match.begin());
    result += change(match);
    copied = match.end();
  }
  return result.append(copied, text.end());
}

bool has_slash(std::string_view text) { return text.find_first_of("/\\") != std::string_view::npos; }

/// A power of two, or one less.
bool is_limit(std::string_view number) {
  const std::optional<uint64_t> whole = parse_number<uint64_t>(number);
  return whole && (std::has_single_bit(*whole) || std::has_single_bit(*whole + 1));
}

std::string with_gaps_joined(std::string text) {
  static const RE2 gaps(R"(\.\.\.(?:[ .:]*\.\.\.)+)", RE2::Latin1);
  RE2::GlobalReplace(&text, gaps, kGap);
  return text;
}

/// "ONNXRuntimeError" gives ONNX, Runtime and Error, and "conv_2d" gives conv, 2 and d.
std::vector<std::string> parts_of(std::string_view identifier) {
  static const RE2 capitalised("([A-Z][a-z]+)", RE2::Latin1);
  static const RE2 digits("([0-9]+)", RE2::Latin1);
  static const RE2 capital_after_small("([a-z])([A-Z])", RE2::Latin1);
  std::string spaced(identifier);
  RE2::GlobalReplace(&spaced, capitalised, "_\\1");
  RE2::GlobalReplace(&spaced, digits, "_\\1_");
  RE2::GlobalReplace(&spaced, capital_after_small, "\\1_\\2");
  return split(spaced, "_");
}

}  // namespace

PublicText::PublicText(const Graph& shipped) {
  for (const Value& value : shipped.values) {
    shown_.insert({value.name, std::string(name_of(value.type.dtype))});
    for (const Dim& dim : value.type.dims.value_or(std::vector<Dim>{})) shown_.insert(std::to_string(dim.size));
    const std::optional<Shape> shape = value.type.static_shape();
    if (!shape) continue;
    const uint64_t count = element_count(*shape);
    shown_.insert({std::to_string(count), std::to_string(storage_size(value.type.dtype, count))});
  }
  for (const Node& node : shipped.nodes) {
    shown_.insert({shipped.op_of(node), node.domain, node.name});
    for_each_attribute(node.attributes, [&](const Attribute& attribute) {
      shown_.insert(attribute.name);
      if (const auto* word = std::get_if<std::string>(&attribute.value)) shown_.insert(*word);
      if (const auto* number = std::get_if<int64_t>(&attribute.value)) shown_.insert(std::to_string(*number));
    });
  }
}

bool PublicText::is_public_identifier(std::string_view identifier) const {
  static const RE2 numbered("([A-Z]__[0-9]+)", RE2::Latin1);
  static const RE2 plain("[A-Za-z0-9_]*", RE2::Latin1);
  static const RE2 small_part("[A-Za-z]|[0-9]{1,3}", RE2::Latin1);
  // Enough for Conv2D, f32 or float8_e4m3, and too few for a key or a hash.
  constexpr int kMostSmallParts = 2;
  if (shown_.contains(std::string(identifier)) || dtype_named(identifier)) return true;
  if (!RE2::FullMatch(identifier, plain)) return false;
  if (is_ordinary_word(identifier)) return true;
  // Runtimes derive names of their own from the model's.
  const std::string rest = replace_each(identifier, numbered, [&](std::string_view name) {
    const bool is_ours = shown_.contains(std::string(name)) || is_public_number(name.substr(name.rfind('_') + 1));
    return std::string(is_ours ? "_" : name);
  });
  int small_parts = 0;
  for (const std::string& part : parts_of(rest)) {
    if (RE2::FullMatch(part, small_part)) {
      ++small_parts;
    } else if (!is_ordinary_word(part) && !shown_.contains(part)) {
      return false;
    }
  }
  return small_parts <= kMostSmallParts;
}

bool PublicText::is_public_number(std::string_view number) const {
  // In a message, these still have to pass `without_private_numbers`.
  static const RE2 brief(R"([0-9]{1,4}|[0-9](\.[0-9]{1,3})?[eE][-+]?[0-9]{1,3}|[0-9]{1,3}(\.\.|-)[0-9]{1,3})",
                         RE2::Latin1);
  if (RE2::FullMatch(number, brief) || is_version(number) || shown_.contains(std::string(number))) return true;
  return is_limit(number);
}

bool PublicText::is_public_file_name(std::string_view name) const {
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return false;
  const bool is_known_kind =
      is_one_of(name.substr(dot + 1), "c cc cpp cu cuh h hpp py mlir onnx tflite mindir pt2 zip npz");
  return is_known_kind && is_public_identifier(name.substr(0, dot));
}

bool PublicText::is_public(std::string_view term) const {
  static const RE2 shape(R"(([0-9]{1,4}x)+([0-9]{1,4}|(b?f|u?i|si)[0-9]{1,2}))", RE2::Latin1);
  // A host's name is dotted too, so a dotted name has to start in a namespace of a runtime, or with our own name.
  constexpr std::string_view kNamespaces =
      "ai aten com onnx onnxruntime numpy np torch tf tfl tflite tensorflow mindspore stablehlo odml tosa func self X "
      "Y";
  if (is_public_number(term) || is_public_identifier(term) || is_public_file_name(term)) return true;
  if (RE2::FullMatch(term, shape) || is_one_of(term, "e.g i.e x86_64")) return true;
  const std::vector<std::string> parts = split(term, ".-");
  if (parts.size() < 2) return false;
  if (term.contains('.') && !is_one_of(parts[0], kNamespaces) && !is_numbered_name(parts[0])) return false;
  const auto is_number = [](const std::string& part) { return parse_number<uint64_t>(part).has_value(); };
  const auto is_public_part = [&](const std::string& part) { return is_public_identifier(part); };
  return std::ranges::all_of(parts, is_public_part) && std::ranges::count_if(parts, is_number) <= 1;
}

std::string PublicText::rebuild_path(std::string_view path) const {
  static const RE2 either_or("([A-Za-z]+)/([A-Za-z]+)", RE2::Latin1);
  static const RE2 place_in_file(R"(([^:]*)((?::[0-9]{1,5}){0,2}:?))", RE2::Latin1);
  std::string_view first;
  std::string_view second;
  if (RE2::FullMatch(path, either_or, &first, &second) && is_public(first) && is_public(second))
    return std::string(path);
  const std::string_view last = path.substr(path.find_last_of("/\\") + 1);
  const bool names_a_file = RE2::FullMatch(last, place_in_file, &first, &second) && is_public_file_name(first);
  return std::string(names_a_file ? last : kGap);
}

/// For a stretch without spaces, quotes or brackets.
std::string PublicText::rebuild_word(std::string_view word) const {
  static const RE2 term(R"(([\w\x80-\xff](?:(?:[-.\w\x80-\xff]|e\+)*[\w\x80-\xff])?))", RE2::Latin1);
  const size_t end = word.find_last_not_of(".:") + 1;
  if (end == 0 || word == "/") return std::string(word);
  const std::string ending(word.substr(end));
  word = word.substr(0, end);
  if (has_slash(word)) return rebuild_path(word) + ending;
  return replace_each(word, term, [&](std::string_view one) { return std::string(is_public(one) ? one : kGap); }) +
         ending;
}

std::string PublicText::rebuild_line(std::string line) const {
  static const RE2 control(R"(\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f])", RE2::Latin1);
  // A URL, a login or a network address goes whole, though each of its parts may look harmless.
  static const RE2 address(
      R"re([^\s'"`(<\[]*(?:@|://)[^\s'"`)>\]]*|\b[[:xdigit:]]{1,4}(?:::?[[:xdigit:]]{1,4}){3,}\b)re"
      R"re(|\b[23fF][[:xdigit:]]{3}(?::[[:xdigit:]]{1,4})*::[[:xdigit:]:]*)re",
      RE2::Latin1);
  static const RE2 quoted(R"re(((?:^|\W)(?:'[^']*'|"[^"]*"|`[^`]*`)))re", RE2::Latin1);
  // A folder's name may hold spaces, so a path goes on while another word with a slash comes soon.
  static const RE2 spaced_path(
      R"(([^\s'"`(),;=<>\[\]{}]*[/\\][^\s'"`(),;:]+(?:(?: [^\s/\\'"`(),;:]+){1,4}[/\\][^\s'"`(),;:]*)+))", RE2::Latin1);
  static const RE2 word(R"(([^\s'"`(),;=<>\[\]{}]+))", RE2::Latin1);
  RE2::GlobalReplace(&line, control, "");
  RE2::GlobalReplace(&line, address, kGap);
  line = replace_each(line, quoted, [&](std::string_view match) {
    const size_t start = match.find(match.back()) + 1;
    const std::string_view inside = match.substr(start, match.size() - 1 - std::min(start, match.size() - 1));
    return has_slash(inside) ? std::string(match.substr(0, start)) + rebuild_path(inside) + match.back()
                             : std::string(match);
  });
  line = replace_each(line, spaced_path, [&](std::string_view path) { return rebuild_path(path); });
  line = replace_each(line, word, [&](std::string_view one) { return rebuild_word(one); });
  return with_gaps_joined(std::move(line));
}

/// How many of the term's digits are neither a size that the model shows, nor part of a name such as Conv2D or f32.
int PublicText::unexplained_digits(std::string_view term) const {
  static const RE2 group("([0-9]+)", RE2::Latin1);
  static const RE2 letter("[A-Za-wyz]", RE2::Latin1);  // An x joins the sizes of a shape.
  const bool is_name = RE2::PartialMatch(term, letter);
  int digits = 0;
  for (std::string number; RE2::FindAndConsume(&term, group, &number);) {
    const bool is_explained = shown_.contains(number) || (is_name && is_one_of(number, "1 2 3 4 8 16 32 64"));
    digits += is_explained ? 0 : static_cast<int>(number.size());
  }
  return digits;
}

/// A card's or a phone's number may come in any grouping. So numbers with no word between them are judged as one, and a
/// message has only so many digits in all.
std::string PublicText::without_private_numbers(const std::string& text) const {
  constexpr int kMostInARun = 2;  // A rank, an axis or a code.
  constexpr int kLongestRun = 4;
  constexpr int kMostInAll = 6;
  static const RE2 term(R"(([A-Za-z]\w*\.[a-z]{1,4}:\d{1,4}\b|\d\.\d{1,2}\.\d{1,2}\b|\de-\d\d?\b|\w+))", RE2::Latin1);
  static const RE2 numbered("[A-Z]__[0-9]+", RE2::Latin1);
  static const RE2 harmless_alone(R"(\d\.\d+\.\d+|\de-\d+|x86_64)", RE2::Latin1);
  struct Run {
    std::vector<std::string_view> terms;
    int digits = 0;
    int unexplained = 0;
  };
  std::vector<Run> runs(1);
  std::string_view rest = text;
  for (std::string_view match; RE2::FindAndConsume(&rest, term, &match);) {
    std::string own(match);
    RE2::GlobalReplace(&own, numbered, "");
    const auto digits = static_cast<int>(std::ranges::count_if(own, [](char c) { return c >= '0' && c <= '9'; }));
    const bool is_line_of_a_file = own.contains(':') && is_public_file_name(own.substr(0, own.find(':')));
    const bool is_name = !parse_number<uint64_t>(own) && (shown_.contains(own) || dtype_named(own));
    if (digits == 0 || is_line_of_a_file || is_name) {
      if (!runs.back().terms.empty()) runs.emplace_back();
      continue;
    }
    runs.back().terms.push_back(match);
    runs.back().digits += digits;
    runs.back().unexplained += unexplained_digits(own);
  }

  const auto is_short = [&](const Run& run) { return run.unexplained <= kMostInARun && run.digits <= kLongestRun; };
  int in_all = 0;
  for (const Run& run : runs) in_all += is_short(run) ? run.unexplained : 0;
  std::string result;
  size_t copied = 0;
  for (const Run& run : runs) {
    if (run.unexplained == 0 || (is_short(run) && in_all <= kMostInAll)) continue;
    if (run.terms.size() == 1 &&
        (RE2::FullMatch(run.terms[0], harmless_alone) || (is_limit(run.terms[0]) && !is_short(run)))) {
      continue;
    }
    for (const std::string_view number : run.terms) {
      const size_t start = number.data() - text.data();
      result.append(text, copied, start - copied).append(kGap);
      copied = start + number.size();
    }
  }
  return with_gaps_joined(result.append(text, copied));
}

std::string PublicText::rebuild(std::string_view message) const {
  return without_private_numbers(rebuild_words(message));
}

std::string PublicText::rebuild_words(std::string_view message) const {
  static const RE2 line("([^\\n]+)", RE2::Latin1);
  return replace_each(message, line, [&](std::string_view one) { return rebuild_line(std::string(one)); });
}

std::string public_version(const std::string& text) {
  return replace_all(PublicText().rebuild_words(text), "+...", "");
}

bool is_public_key(std::string_view key) {
  const std::vector<std::string> parts = split(key, ".");
  return std::ranges::all_of(parts, [](const std::string& part) { return PublicText().is_public(part); });
}

std::string shown_key(std::string_view key) { return std::string(is_public_key(key) ? key : "KEY"); }

bool is_public_setting(std::string_view key, std::string_view value) {
  constexpr uint64_t kLargestCount = 999;  // Four digits could be a PIN.
  if (!is_public_key(key)) return false;
  if (const auto number = parse_number<uint64_t>(value))
    return *number <= kLargestCount || std::has_single_bit(*number);
  // A file's name is public in a message, but as a setting it is a file that the reader lacks.
  const auto is_keyword = [](const std::string& word) { return !word.contains('.') && PublicText().is_public(word); };
  return std::ranges::all_of(split(value, ";+"), is_keyword);
}

}  // namespace biopsy
