#include "base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>

#include "base/error.h"
#include "base/utf8.h"

namespace biopsy {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t substituted = diagonal + (std::tolower(letter) == std::tolower(b[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({substituted, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string as_text(std::string bytes) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) fail("it is saved as UTF-16. Save it as UTF-8");
  if (std::string_view(bytes).substr(0, 16).contains('\0')) fail("it is binary or UTF-16. Give it as UTF-8 text");
  if (bytes.starts_with(kByteOrderMark)) bytes.erase(0, kByteOrderMark.size());
  return bytes;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = utf8_length(text);
    const auto byte = static_cast<unsigned char>(text[0]);
    // U+0080 to U+009F are controls too: U+009B starts an escape sequence.
    const bool wide_control = length == 2 && byte == 0xc2 && (text[1] & 0xe0) == 0x80;
    if (wide_control) {
      result += fmt::format("\\u{:04x}", static_cast<unsigned char>(text[1]));
    } else if (length == 0 || byte < 0x20 || byte == 0x7f) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string quote(std::string_view text) {
  constexpr size_t kLongest = 200;
  return fmt::format("'{}{}'", printable(text.substr(0, kLongest)), text.size() > kLongest ? "..." : "");
}

std::string shell_quote(std::string_view text) { return "'" + replace_all(std::string(text), "'", "'\\''") + "'"; }

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("_@%+=:,./-").contains(static_cast<char>(letter));
  };
  return !text.empty() && std::ranges::all_of(text, is_plain) ? std::string(text) : shell_quote(text);
}

std::string file_name_part(std::string_view text) {
  constexpr size_t kLongest = 80;
  std::string result(text.substr(0, kLongest));
  std::ranges::replace_if(result, [](unsigned char c) { return !std::isalnum(c) && c != '-'; }, '_');
  return result.empty() ? "_" : result;
}

std::string count_of(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_seconds(double seconds) {
  // Just below each unit, so that rounding to three digits never gives 1e+03.
  if (std::abs(seconds) >= 0.9995) return fmt::format("{:.2f} s", seconds);
  return std::abs(seconds) >= 0.9995e-3 ? fmt::format("{:.3g} ms", 1e3 * seconds)
                                        : fmt::format("{:.3g} us", 1e6 * seconds);
}

std::string format_bytes(uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  constexpr std::array kUnits = {"KB", "MB", "GB", "TB"};
  double scaled = static_cast<double>(bytes) / 1000;
  size_t unit = 0;
  for (; scaled >= 1000 && unit + 1 < kUnits.size(); ++unit) scaled /= 1000;
  return fmt::format("{:.1f} {}", scaled, kUnits[unit]);
}

std::string list_of(std::span<const std::string> items, size_t most) {
  if (items.size() <= most) return fmt::format("{}", fmt::join(items, ", "));
  return fmt::format("{} and {} more", fmt::join(items.first(most), ", "), items.size() - most);
}

std::string suggest(std::string_view wanted, std::span<const std::string> candidates) {
  const size_t tolerance = std::max<size_t>(2, wanted.size() / 3);
  std::vector<std::pair<size_t, std::string>> close;
  for (const std::string& candidate : candidates) {
    if (candidate.empty()) continue;
    // People often type one part of a long path-like name.
    size_t distance = candidate.contains(wanted) ? tolerance : tolerance + 1;
    if (candidate.size() <= wanted.size() + tolerance) distance = std::min(distance, edit_distance(wanted, candidate));
    if (distance <= tolerance) close.emplace_back(distance, candidate);
  }
  std::ranges::stable_sort(close, {}, &std::pair<size_t, std::string>::first);
  std::vector<std::string> best;
  for (const auto& [distance, name] : close) {
    if (best.size() < 3 && !std::ranges::contains(best, quote(name))) best.push_back(quote(name));
  }
  return best.empty() ? "" : fmt::format(" Did you mean {}?", fmt::join(best, " or "));
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  for (size_t start = text.find_first_not_of(separators); start != std::string_view::npos;) {
    const size_t end = text.find_first_of(separators, start);
    parts.emplace_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return parts;
}

bool is_one_of(std::string_view word, std::string_view words) {
  if (word.empty() || word.contains(' ')) return false;
  for (size_t at = words.find(word); at != std::string_view::npos; at = words.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' ')) return true;
  }
  return false;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t start = text.find_first_not_of(kSpace);
  if (start == std::string_view::npos) return {};
  return text.substr(start, text.find_last_not_of(kSpace) - start + 1);
}

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  if (from.empty()) return text;
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string section(std::string_view heading, const std::vector<std::string>& lines) {
  if (lines.empty()) return "";
  std::string text = fmt::format("{}:\n", heading);
  for (const std::string& line : lines) text += "  " + printable(line) + "\n";
  return text;
}

std::string indented(std::string_view text) {
  std::string result;
  for (const std::string& line : split(text, "\n")) result += "  " + printable(line) + "\n";
  return result;
}

}  // namespace biopsy
