// What can be read from a runtime's error text.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "graph/dataflow.h"

namespace re2 {
class RE2;
}

namespace biopsy {

/// Reduces a message to the words that do not depend on a model's names, sizes or place on disk.
class MessageMask {
 public:
  /// Later names need no masking of their own, since every name that biopsy makes up holds a digit.
  explicit MessageMask(const Graph& original);
  std::string apply(std::string_view message) const;

 private:
  bool tells_bugs_apart(const std::string& word) const;

  std::unordered_set<std::string> name_parts_;
  std::unordered_set<std::string> operators_;
};

/// The patterns of `--fail-regex`.
class Patterns {
 public:
  /// Throws an `Error` for one that is not valid.
  explicit Patterns(const std::vector<std::string>& patterns);
  /// The line of output in which a pattern first matches.
  std::optional<std::string> matched_line(std::string_view output) const;
  const std::vector<std::string>& texts() const { return texts_; }

 private:
  std::vector<std::string> texts_;
  std::vector<std::shared_ptr<const re2::RE2>> regexes_;
};

/// The nodes of the main region that the message names, or whose results it names.
std::vector<Key> nodes_named_in(std::string_view message, const Graph& graph);

/// Keeps only the file name of each absolute path.
std::string without_folders(std::string message);

}  // namespace biopsy
