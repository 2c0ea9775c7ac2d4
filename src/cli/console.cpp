#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

#include "base/error.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/command.h"

namespace biopsy::cli {
namespace {

std::string live_line(const Progress& progress) {
  constexpr uint64_t kBarWidth = 24;
  std::string line = progress.stage + ": " + printable(progress.detail);
  if (progress.total > 0) {
    const std::string filled(progress.done * kBarWidth / progress.total, '#');
    line = fmt::format("[{:<{}}] {}/{} {}", filled, kBarWidth, progress.done, progress.total, line);
  }
  winsize window{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 1 ? line.substr(0, window.ws_col - 1) : line;
}

}  // namespace

void Console::print(const std::string& text) {
  clear_progress();
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail_errno("standard output", "write to it");
  }
}

void Console::warn(const std::vector<std::string>& warnings) {
  clear_progress();
  for (const std::string& warning : warnings) fmt::println(stderr, "warning: {}", printable(warning));
}

void Console::clear_progress() {
  if (std::exchange(has_live_line_, false)) fmt::print(stderr, "\r\x1b[K");
}

ProgressListener Console::progress() {
  if (quiet) return {};
  return [this, terminal = isatty(STDERR_FILENO) != 0, last = Clock::now()](const Progress& progress) mutable {
    const bool new_stage = std::exchange(stage_, progress.stage) != progress.stage;
    if (!new_stage && seconds_since(last) < (terminal ? 0.05 : 10)) return;
    last = Clock::now();
    if (!terminal) {
      const std::string count = progress.total > 0 ? fmt::format(" ({} of {})", progress.done, progress.total) : "";
      return fmt::println(stderr, "{}: {}{}", progress.stage, printable(progress.detail), count);
    }
    fmt::print(stderr, "\r\x1b[K\x1b[2m{}\x1b[0m", live_line(progress));
    has_live_line_ = true;
  };
}

}  // namespace biopsy::cli
