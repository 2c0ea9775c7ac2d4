#include <fmt/format.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "base/text.h"
#include "cli/command.h"

namespace {

using namespace biopsy;

volatile std::sig_atomic_t received_signal = 0;

void prepare_process() {
  // Stopping by an exception lets workers and scratch files be cleaned up.
  struct sigaction action{};
  action.sa_handler = [](int signal) {
    received_signal = signal;
    interrupt();
  };
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before{};
    sigaction(signal, nullptr, &before);
    if (signal != SIGHUP || before.sa_handler != SIG_IGN) sigaction(signal, &action, nullptr);  // nohup still works.
  }
  std::signal(SIGCHLD, SIG_DFL);  // If our parent ignores it, children's exit statuses would be lost.
  // A model may keep each of thousands of tensors in a file of its own.
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 1 << 16));
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

int run_command_line(int argc, char** argv) {
  cli::Console console;
  for (const char* word : std::span(argv, argc)) {
    console.command_line += (console.command_line.empty() ? "" : " ") + shell_word(word);
  }
  const auto complain = [&](std::string_view prefix, const std::exception& error) {
    console.clear_progress();
    std::fputs(fmt::format("biopsy: {}{}\n", prefix, error.what()).c_str(), stderr);
    return cli::kBadInput;
  };
  try {
    if (argc == 2 && std::string_view(argv[1]) == "--python-results") {  // For `make results`.
      console.print(python_results());
      return cli::kDone;
    }
    return cli::dispatch({cli::repro_command(), cli::reduce_command(), cli::blame_command(), cli::capture_command(),
                          cli::check_command(), cli::inspect_command(), cli::extract_command(), cli::explode_command(),
                          cli::scramble_command(), cli::unscramble_command(), cli::audit_command(), cli::run_command(),
                          cli::compare_command(), cli::mend_command(), cli::bench_command(),
                          cli::glow_scramble_command(), cli::shader_command()},
                         console, argc, argv);
  } catch (const Interrupted& error) {
    complain("", error);
    return 128 + received_signal;
  } catch (const Error& error) {
    return complain("", error);
  } catch (const std::filesystem::filesystem_error& error) {
    return complain("", error);
  } catch (const std::exception& error) {
    return complain("internal error; please report it: ", error);
  }
}

}  // namespace

int main(int argc, char** argv) {
  prepare_process();
  const int status = run_command_line(argc, argv);
  // Taking ONNX's operator schemas apart at exit would be a tenth of the time of a small command.
  std::fflush(nullptr);
  std::_Exit(status);
}
