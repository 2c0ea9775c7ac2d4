// The text of a template: its blocks, its comments and positions in it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace biopsy::shader {

/// What lies between two dollar signs. Its views point into the source.
struct Block {
  size_t offset = 0;  ///< Of the opening sign.
  std::string_view text;
  std::string_view name;  ///< The identifier that it starts with, after any spaces.
};

/// Throws `Error` for a block that is not closed, has no name, or leaves a bracket open.
std::vector<Block> find_blocks(std::string_view source);

/// "line 3, column 14". Columns count characters.
std::string position(std::string_view source, size_t offset);

[[noreturn]] void fail_at(std::string_view source, const Block& block, std::string_view problem);

bool is_identifier(std::string_view name);

/// Whether the delegate supplies the name by itself.
bool is_built_in(std::string_view name);

/// Every word of the source, inside blocks or not.
std::vector<std::string> words_in(std::string_view source);

/// Keeps the line breaks, so that a compiler's line numbers hold for the original.
std::string without_comments(std::string_view source);

}  // namespace biopsy::shader
