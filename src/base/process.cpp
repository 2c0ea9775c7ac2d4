#include "base/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <thread>

#include "base/error.h"

namespace biopsy {
namespace {

using namespace std::chrono_literals;

void check_stop(const std::stop_token& stop) {
  check_interrupt();
  if (stop.stop_requested()) throw Cancelled();
}

std::vector<char*> as_argv(const std::vector<std::string>& arguments) {
  std::vector<char*> argv(arguments.size() + 1);
  std::ranges::transform(arguments, argv.begin(), [](const std::string& s) { return const_cast<char*>(s.c_str()); });
  return argv;
}

}  // namespace

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

std::string signal_name(int signal) {
  switch (signal) {
    case SIGSEGV: return "SIGSEGV";
    case SIGABRT: return "SIGABRT";
    case SIGBUS: return "SIGBUS";
    case SIGFPE: return "SIGFPE";
    case SIGILL: return "SIGILL";
    case SIGKILL: return "SIGKILL";
    case SIGTERM: return "SIGTERM";
    case SIGXFSZ: return "SIGXFSZ";
    case SIGXCPU: return "SIGXCPU";
    case SIGTRAP: return "SIGTRAP";
    default: return fmt::format("signal {}", signal);
  }
}

Process::Process(const std::vector<std::string>& arguments, const Path& log, bool channel) {
  Descriptor child_end;
  if (channel) std::tie(channel_, child_end) = Channel::open();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  if (channel) {
    posix_spawn_file_actions_adddup2(&actions, child_end.get(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, child_end.get(), STDOUT_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, channel ? POSIX_SPAWN_SETSID : POSIX_SPAWN_SETPGROUP);

  const std::vector<char*> argv = as_argv(arguments);
  const int error = posix_spawnp(&pid_, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) {
    errno = error;
    fail_errno(arguments[0], "start it");
  }
  try {
    if (!channel) janitor_ = Janitor::killing(pid_);
  } catch (const Error&) {
    kill();
    throw;
  }
}

Process::~Process() {
  if (pid_ < 0) return;
  if (channel_.is_open()) {
    // A worker takes the end of its channel as the sign to kill its own children and leave.
    channel_ = Channel();
    const auto start = Clock::now();
    while (!has_exited() && seconds_since(start) < seconds_to_leave_) std::this_thread::sleep_for(1ms);
  }
  kill();
}

bool Process::has_exited() const {
  // The child is left unreaped, so that its group id cannot be reused before the group is killed.
  siginfo_t info{};
  return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

ExitStatus Process::kill() {
  ::kill(-pid_, SIGKILL);
  janitor_ = {};  // Before reaping frees the group id for others.
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = -1;
  return WIFSIGNALED(status) ? ExitStatus{.signal = WTERMSIG(status)} : ExitStatus{.code = WEXITSTATUS(status)};
}

ExitStatus Process::wait(double timeout_seconds, const std::stop_token& stop) {
  const auto start = Clock::now();
  while (!has_exited()) {
    check_stop(stop);
    if (seconds_since(start) > timeout_seconds) {
      kill();
      return {.timed_out = true};
    }
    std::this_thread::sleep_for(std::clamp<Clock::duration>((Clock::now() - start) / 50, 200us, 20ms));
  }
  return kill();
}

int run_in_foreground(const std::vector<std::string>& arguments) {
  constexpr int kShellSignalBase = 128;
  const std::vector<char*> argv = as_argv(arguments);
  pid_t pid = -1;
  errno = posix_spawnp(&pid, argv[0], nullptr, nullptr, argv.data(), environ);
  if (errno != 0) fail_errno(arguments[0], "start it");
  int status = 0;
  while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
    // Ctrl-C has reached the program too, and it decides what becomes of that.
    if (tcgetpgrp(STDIN_FILENO) != getpgrp()) ::kill(pid, SIGTERM);
  }
  return WIFSIGNALED(status) ? kShellSignalBase + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace biopsy
