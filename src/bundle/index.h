// The REPORT.md and report.json that list the folders of several failures.
#pragma once

#include "bundle/shipping.h"

namespace biopsy {

struct IndexEntry {
  std::string name;  ///< Of its folder.
  uint64_t count = 1;
  const Shipped& shipped;
};

/// An anonymous index is audited too.
std::optional<NotShipped> write_index(const Path& folder, const ReduceReport& whole,
                                      const std::vector<IndexEntry>& entries, const Graph& original);

}  // namespace biopsy
