#include "base/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "base/error.h"

namespace biopsy {
namespace {
thread_local bool inside_parallel_for = false;
}

size_t thread_count(size_t jobs) { return jobs > 0 ? jobs : std::max(1U, std::thread::hardware_concurrency()); }

void parallel_for(size_t count, size_t jobs, const std::function<void(size_t)>& body) {
  const size_t threads = inside_parallel_for || count < 2 ? 1 : std::min(count, thread_count(jobs));
  if (threads == 1) {
    for (size_t i = 0; i < count; ++i) {
      check_interrupt();
      body(i);
    }
    return;
  }
  std::atomic<size_t> next = 0;
  std::exception_ptr first_error;
  std::once_flag error_set;
  const auto work = [&] {
    inside_parallel_for = true;
    try {
      for (size_t i = next++; i < count; i = next++) {
        check_interrupt();
        body(i);
      }
    } catch (...) {
      std::call_once(error_set, [&] { first_error = std::current_exception(); });
      next = count;
    }
    inside_parallel_for = false;
  };
  {
    std::vector<std::jthread> helpers(threads - 1);
    for (std::jthread& helper : helpers) helper = std::jthread(work);
    work();
  }
  if (first_error) std::rethrow_exception(first_error);
}

}  // namespace biopsy
