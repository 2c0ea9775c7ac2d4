#pragma once

#include <fmt/format.h>

#include <string_view>
#include <utility>

#include "biopsy/common.h"

namespace biopsy {

/// Reports bad input. A broken invariant of our own is a std::logic_error instead.
template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// Reports the current `errno` as "PATH: cannot ACTION: reason".
[[noreturn]] void fail_errno(const Path& path, std::string_view action);

/// Throws `error` again with the path before its message, unless it is there already, and a full stop after it.
[[noreturn]] void fail_in(const Path& path, const Error& error);

/// Runs `work`, whose errors speak of "it", and names the file in them.
template <typename Work>
auto naming_file(const Path& path, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail_in(path, error);
  }
}

/// Throws `Interrupted` once `interrupt()` has been called. Every long loop and wait calls this.
void check_interrupt();

}  // namespace biopsy
