#pragma once

#include <fstream>
#include <mutex>
#include <unordered_map>

#include "check/results.h"

namespace biopsy {

/// Cells by the fingerprint of their question. The file is only ever added to, a line as soon as a cell is known, so an
/// interrupted run loses nothing. Threads may share one.
class CellCache {
 public:
  explicit CellCache(const Path& file);

  /// Whether the file is such a cache.
  static bool is_one(const Path& file);

  std::optional<CheckCell> find(uint64_t question) const;
  void add(uint64_t question, const CheckCell& cell);

 private:
  Path path_;
  std::unordered_map<uint64_t, CheckCell> cells_;  // Those of earlier runs.
  std::mutex mutex_;
  std::ofstream file_;
};

}  // namespace biopsy
