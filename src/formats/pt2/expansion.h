#pragma once

#include <cstdint>

namespace biopsy::pt2 {

/// An axis with a stride of 0 lets a few bytes claim any size.
inline bool is_expanded_too_far(uint64_t size, uint64_t stored_size) {
  constexpr uint64_t kAlwaysFine = 64 << 20;
  constexpr uint64_t kMostRepeats = 1024;
  return size > kAlwaysFine && size / kMostRepeats > stored_size;
}

}  // namespace biopsy::pt2
