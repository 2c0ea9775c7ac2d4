#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/channel.h"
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
  /// Standard output and error go to `log`. With `channel`, standard input and output are that instead, and the
  /// child has to leave by itself when it closes. Such a child has no terminal, on which it could wait for an answer.
  Process(const std::vector<std::string>& arguments, const Path& log, bool channel = false);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  ExitStatus wait(double timeout_seconds, const std::stop_token& stop = {});

  /// Also reaps it.
  ExitStatus kill();
  Channel& channel() { return channel_; }
  /// How long the child may take to leave once its channel has closed.
  void allow_to_leave(double seconds) { seconds_to_leave_ = seconds; }

 private:
  bool has_exited() const;

  pid_t pid_ = -1;
  Channel channel_;
  double seconds_to_leave_ = 1;
  Janitor janitor_;
};

/// Runs a program as a shell would, with this process's terminal and streams, and gives its status in the same way.
int run_in_foreground(const std::vector<std::string>& arguments);

}  // namespace biopsy
