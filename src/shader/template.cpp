#include "shader/template.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace biopsy::shader {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kWordCharacters = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

std::string_view leading_word(std::string_view text) { return text.substr(0, text.find_first_not_of(kWordCharacters)); }

}  // namespace

std::vector<Block> find_blocks(std::string_view source) {
  std::vector<Block> blocks;
  for (size_t open = source.find('$'); open != kNowhere;) {
    const size_t close = source.find('$', open + 1);
    if (close == kNowhere) fail("{}: this $ opens a block that no second $ closes", position(source, open));
    const std::string_view text = source.substr(open + 1, close - open - 1);
    const Block block = {open, text, leading_word(trim(text))};
    if (block.name.empty()) fail_at(source, block, "does not start with a name");
    if (text.contains('[') && text.find(']', text.find('[')) == kNowhere) {
      fail_at(source, block, "has no closing bracket. Blocks do not nest");
    }
    blocks.push_back(block);
    open = source.find('$', close + 1);
  }
  return blocks;
}

std::string position(std::string_view source, size_t offset) {
  const std::string_view before = source.substr(0, offset);
  const auto starts_character = [](char byte) { return (static_cast<unsigned char>(byte) & 0xc0) != 0x80; };
  return fmt::format("line {}, column {}", std::ranges::count(before, '\n') + 1,
                     std::ranges::count_if(before.substr(before.rfind('\n') + 1), starts_character) + 1);
}

void fail_at(std::string_view source, const Block& block, std::string_view problem) {
  fail("{}: the block {} {}", position(source, block.offset), quote(fmt::format("${}$", block.text)), problem);
}

bool is_identifier(std::string_view name) {
  return !name.empty() && leading_word(name) == name && !kDigits.contains(name[0]);
}

bool is_built_in(std::string_view name) {
  for (const std::string_view prefix : {"input_data_", "output_data_", "value_"}) {
    if (!name.starts_with(prefix)) continue;
    std::string_view number = name.substr(prefix.size());
    if (prefix != "value_" && (number.ends_with("_w") || number.ends_with("_h"))) number.remove_suffix(2);
    return !number.empty() && number.find_first_not_of(kDigits) == kNowhere;
  }
  return name == "workload_x" || name == "workload_y" || name == "workload_z" || name == "gid" ||
         name == "inplace_update";
}

std::vector<std::string> words_in(std::string_view source) {
  std::vector<std::string> words;
  for (size_t at = source.find_first_of(kWordCharacters); at != kNowhere;) {
    words.emplace_back(leading_word(source.substr(at)));
    at = source.find_first_of(kWordCharacters, at + words.back().size());
  }
  return words;
}

std::string without_comments(std::string_view source) {
  std::string result;
  for (size_t at = 0; at < source.size();) {
    const std::string_view rest = source.substr(at);
    if (!rest.starts_with("//") && !rest.starts_with("/*")) {
      result += source[at++];
      continue;
    }
    const size_t close = rest[1] == '/' ? rest.find_first_of("\r\n") : rest.find("*/", 2);
    if (rest[1] == '*' && close == kNowhere) fail("{}: this comment is never closed", position(source, at));
    const std::string_view comment = rest.substr(0, rest[1] == '/' ? close : close + 2);
    if (std::ranges::count(comment, '$') % 2 != 0) {
      fail("{}: a block starts or ends inside this comment, so it cannot be removed", position(source, at));
    }
    if (rest[1] == '*') result += ' ';  // It may be all that separates two words.
    std::ranges::copy_if(comment, std::back_inserter(result), [](char c) { return c == '\r' || c == '\n'; });
    at += comment.size();
  }
  return result;
}

}  // namespace biopsy::shader
