#include "base/error.h"

#include <atomic>
#include <cerrno>
#include <system_error>

namespace biopsy {
namespace {
std::atomic<bool> interrupted = false;
}

void interrupt() { interrupted = true; }

void clear_interrupt() { interrupted = false; }

void check_interrupt() {
  if (interrupted) throw Interrupted();
}

void fail_in(const Path& path, const Error& error) {
  const std::string_view message = error.what();
  const std::string prefix = path.string() + ": ";
  const bool is_named = message.starts_with(prefix) || (!path.empty() && message.starts_with((path / "").string()));
  const bool complete = message.ends_with('.') || message.ends_with('?');
  fail("{}{}{}", is_named ? "" : prefix, message, complete ? "" : ".");
}

void fail_errno(const Path& path, std::string_view action) {
  const std::string reason = std::generic_category().message(errno);
  fail("{}: cannot {}: {}", path.string(), action, reason);
}

}  // namespace biopsy
