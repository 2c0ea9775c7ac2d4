#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/janitor.h"

namespace biopsy {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start);

/// "SIGSEGV"
std::string signal_name(int signal);

struct ExitStatus {
  int code = 0;
  int signal = 0;
  bool timed_out = false;
};

/// Thrown from a wait whose `stop_token` was triggered because nobody needs the result any more.
struct Cancelled : std::exception {};

/// A child in a process group of its own. The whole group is killed with the object, or with this process.
class Process {
 public:
  /// Standard output and error go to `log`. With `channel`, standard input is a socket for `send` and `receive`,
  /// and the child has to leave by itself when that closes.
  Process(const std::vector<std::string>& arguments, const Path& log, bool channel = false);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  ExitStatus wait(double timeout_seconds, const std::stop_token& stop = {});

  /// Also reaps it.
  ExitStatus kill();
  void send(const std::string& line);
  /// The next line, or nothing once the child has closed the channel.
  std::optional<std::string> receive(const std::stop_token& stop = {});

 private:
  bool has_exited() const;

  pid_t pid_ = -1;
  Descriptor channel_;
  std::string received_;
  Janitor janitor_;
};

}  // namespace biopsy
