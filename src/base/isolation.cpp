#include "base/isolation.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>
#include <memory>

#include "base/error.h"
#include "base/file.h"

namespace biopsy {
namespace {

/// What RLIMIT_DATA counts.
uint64_t data_bytes() {
  std::ifstream statm("/proc/self/statm");
  std::array<uint64_t, 6> pages{};
  for (uint64_t& field : pages) statm >> field;
  return pages.back() * getpagesize();
}

void lower_limit(decltype(RLIMIT_CPU) resource, rlim_t most) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_cur, most);
  setrlimit(resource, &limit);
}

[[noreturn]] void be_child(const std::function<std::string()>& work, const Allowance& allowance, int out) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_DUMPABLE, 0);  // A core dump would hold the model.
  // The host program's crash handlers, and an assertion's message, would speak of a crash that does no harm.
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGALRM}) std::signal(signal, SIG_DFL);
  close(STDERR_FILENO);
  lower_limit(RLIMIT_DATA, data_bytes() + allowance.bytes);
  lower_limit(RLIMIT_CPU, allowance.cpu_seconds);
  alarm(100 * allowance.cpu_seconds);  // Waiting for a lock takes no processor time.
  try {
    const std::string answer = work();
    for (std::string_view left = answer; !left.empty();) {
      const ssize_t count = write(out, left.data(), left.size());
      if (count < 0 && errno != EINTR) _exit(1);
      left.remove_prefix(std::max<ssize_t>(count, 0));
    }
    _exit(0);
  } catch (...) {
    _exit(1);
  }
}

/// Reads until the pipe closes, or the user interrupts.
std::string drain(const Descriptor& pipe) {
  constexpr int kPollMilliseconds = 20;
  std::string text;
  for (std::array<char, 1 << 16> block{};;) {
    check_interrupt();
    pollfd request{.fd = pipe.get(), .events = POLLIN};
    if (poll(&request, 1, kPollMilliseconds) <= 0) continue;
    const ssize_t count = read(pipe.get(), block.data(), block.size());
    if (count <= 0) return text;
    text.append(block.data(), count);
  }
}

bool reap(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

}  // namespace

IsolatedResult run_isolated(const std::function<std::string(uint64_t& progress)>& work, const Allowance& allowance) {
  void* const page = mmap(nullptr, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) fail_errno("biopsy", "share memory with a child process");
  const auto unmap = [](uint64_t* shared) { munmap(shared, sizeof *shared); };
  const std::unique_ptr<uint64_t, decltype(unmap)> progress(static_cast<uint64_t*>(page));

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_errno("biopsy", "talk to a child process");
  const Descriptor from_child(ends[0]);
  Descriptor to_parent(ends[1]);
  const pid_t child = fork();
  if (child < 0) fail_errno("biopsy", "start a child process");
  if (child == 0) be_child([&] { return work(*progress); }, allowance, to_parent.get());
  to_parent = Descriptor();

  try {
    std::string answer = drain(from_child);
    return {reap(child) ? std::optional(std::move(answer)) : std::nullopt, *progress};
  } catch (const Interrupted&) {
    kill(child, SIGKILL);
    reap(child);
    throw;
  }
}

}  // namespace biopsy
