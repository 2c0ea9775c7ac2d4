#pragma once

#include <cstddef>

namespace biopsy {

/// The first number after `good`, up to `bad`, for which `is_bad` holds. Neither end is tried.
template <typename IsBad>
size_t bisect(size_t good, size_t bad, const IsBad& is_bad) {
  while (bad - good > 1) {
    const size_t middle = (good + bad) / 2;
    if (is_bad(middle)) {
      bad = middle;
    } else {
      good = middle;
    }
  }
  return bad;
}

}  // namespace biopsy
