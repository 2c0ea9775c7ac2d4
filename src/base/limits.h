// Input past these limits is refused. Each is far above any real model; docs/commands.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/error.h"

namespace biopsy::limits {

constexpr int kMessageNesting = 100;  // Protobuf's own limit; a region inside a region takes three levels.
constexpr int kRegionNesting = 500;   // In MindIR, each branch in a row nests a little deeper.
constexpr size_t kRank = 64;          // NumPy's limit.
constexpr size_t kNodes = 5'000'000;
constexpr uint64_t kElements = uint64_t{1} << 48;        // In one tensor; keeps every byte count within 64 bits.
constexpr uint64_t kGeneratedBytes = uint64_t{1} << 34;  // Of one input that has to be made up.
constexpr uint64_t kUnpackedBytes = uint64_t{1} << 38;   // Of all the entries of an archive.

inline void check_nodes(uint64_t count) {
  if (count > kNodes) fail("it has more than the limit of {} nodes", kNodes);
}

inline void check_rank(uint64_t rank) {
  if (rank > kRank) fail("a tensor has rank {}, past the limit of {}", rank, kRank);
}

}  // namespace biopsy::limits
