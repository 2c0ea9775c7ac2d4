#pragma once

#include <fstream>
#include <optional>
#include <unordered_map>

#include "reduce/check.h"

namespace biopsy {

/// Every observation of a search, a line of JSON each. The search is deterministic, so running it again against its
/// journal retraces it without a check, and that is all that resuming is.
class Journal {
 public:
  /// Keeps nothing on disk.
  Journal() = default;
  /// Reads what the file holds and appends to it. Throws if it belongs to a search with another `identity`.
  Journal(const Path& path, uint64_t identity);

  std::optional<Observation> find(uint64_t trial) const;
  void add(uint64_t trial, const Observation& observation);

 private:
  void write_line(const std::string& line);

  Path path_;
  std::ofstream file_;
  std::unordered_map<uint64_t, Observation> observations_;
};

}  // namespace biopsy
