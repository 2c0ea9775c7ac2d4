#pragma once

#include <cstddef>
#include <functional>

namespace biopsy {

/// `jobs` itself, or the number of usable cores for 0.
size_t thread_count(size_t jobs);

/// Calls `body(0)` to `body(count - 1)` on up to `jobs` threads (0: all cores) and rethrows the first exception.
/// A call from inside another one runs on the calling thread alone.
void parallel_for(size_t count, size_t jobs, const std::function<void(size_t)>& body);

}  // namespace biopsy
