#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "base/error.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/command.h"

namespace biopsy::cli {
namespace {

/// At the pace since the stage began. Nothing until that says much.
std::string time_left(const Progress& progress, uint64_t done_at_start, double seconds) {
  constexpr double kLeastSeconds = 2;
  if (progress.total <= progress.done || progress.done <= done_at_start || seconds < kLeastSeconds) return "";
  const double left = seconds * static_cast<double>(progress.total - progress.done) /
                      static_cast<double>(progress.done - done_at_start);
  return left < 100 ? fmt::format(", about {:.0f} s left", std::ceil(left))
                    : fmt::format(", about {:.0f} min left", left / 60);
}

std::string live_line(const Progress& progress, const std::string& left) {
  constexpr uint64_t kBarWidth = 24;
  std::string line = progress.stage + ": " + printable(progress.detail);
  if (progress.total > 0) {
    const std::string filled(progress.done * kBarWidth / progress.total, '#');
    line = fmt::format("[{:<{}}] {}/{}{} {}", filled, kBarWidth, progress.done, progress.total, left, line);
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
    if (new_stage || progress.done < done_at_start_) {
      stage_start_ = Clock::now();
      done_at_start_ = progress.done;
    }
    if (!new_stage && seconds_since(last) < (terminal ? 0.05 : 10)) return;
    last = Clock::now();
    const std::string left = time_left(progress, done_at_start_, seconds_since(stage_start_));
    if (!terminal) {
      const std::string count =
          progress.total > 0 ? fmt::format(" ({} of {}{})", progress.done, progress.total, left) : "";
      return fmt::println(stderr, "{}: {}{}", progress.stage, printable(progress.detail), count);
    }
    fmt::print(stderr, "\r\x1b[K\x1b[2m{}\x1b[0m", live_line(progress, left));
    has_live_line_ = true;
  };
}

}  // namespace biopsy::cli
