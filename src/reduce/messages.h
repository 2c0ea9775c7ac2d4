// What can be read from a runtime's error text.
#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "graph/dataflow.h"

namespace biopsy {

/// Reduces a message to the words that do not depend on a model's names, sizes or place on disk.
class MessageMask {
 public:
  /// Later names need no masking of their own, since every name that biopsy makes up holds a digit.
  explicit MessageMask(const Graph& original);
  std::string apply(std::string_view message) const;

 private:
  std::unordered_set<std::string> name_parts_;
};

/// The nodes of the main region that the message names, or whose results it names.
std::vector<Key> nodes_named_in(std::string_view message, const Graph& graph);

/// Keeps only the file name of each absolute path.
std::string without_folders(std::string message);

}  // namespace biopsy
