#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/process.h"
#include "base/staging.h"
#include "formats/format.h"
#include "run/npz.h"

namespace biopsy {

/// "NAME[:key=value,...]", where NAME is a built-in runner or a user's PATH.py.
struct RunnerSpec {
  std::string name;
  Properties keys;                       ///< Without `python`.
  std::string python;                    ///< The interpreter.
  std::optional<BuiltinRunner> builtin;  ///< Nothing for a user's driver.

  /// An empty text gives the format's default.
  static RunnerSpec parse(const std::string& text, const Format& format);
  std::string to_string() const;

  /// Whether a key's value may be a local path or a private setting. A report asks for such a key, and never holds it.
  bool is_local(const std::pair<std::string, std::string>& key) const;
  /// Without those values, and without a driver's path.
  std::string shareable() const;
};

/// The reference that `text` names. The format's default takes over the runner's interpreter and custom operators.
RunnerSpec reference_for(const RunnerSpec& runner, const std::string& text, const Format& format);

struct RuntimeVersions {
  std::string runtime;  ///< "onnxruntime 1.26.0"
  std::string python;
  std::string numpy;
};

/// Long enough for a large model to load on a busy machine.
constexpr double kDefaultTimeoutSeconds = 300;

struct RunRequest {
  Path model;
  Path inputs;  ///< An .npz file.
  double timeout_seconds = kDefaultTimeoutSeconds;
  /// The model is run `least_runs` times, and on up to `most_runs` until `most_seconds` have passed.
  int least_runs = 1;
  int most_runs = 1;
  double most_seconds = 0;
  std::stop_token stop;
};

struct RunResult {
  std::optional<Failure> failure;  ///< A crash, an error or a hang.
  Arrays outputs;                  ///< Of the first run. They stay on disk for as long as they are held.
  double load_seconds = 0;
  std::vector<double> run_seconds;
};

/// A runtime in other processes. Threads may share one; each run in progress takes a worker of its own.
class Runner {
 public:
  /// Starts a first worker, and throws an `Error` with the `pip install` line if the runtime is missing.
  explicit Runner(RunnerSpec spec, const Path& scratch_parent = std::filesystem::temp_directory_path());

  const RunnerSpec& spec() const { return spec_; }
  const RuntimeVersions& versions() const { return versions_; }
  /// For the files of a run; removed with the runner.
  const Path& scratch() const { return scratch_.path(); }

  RunResult run(const RunRequest& request) const;

 private:
  std::unique_ptr<Process> start_worker(RuntimeVersions& versions) const;
  std::unique_ptr<Process> take_worker() const;

  RunnerSpec spec_;
  ScratchFolder scratch_;
  RuntimeVersions versions_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Process>> idle_;
};

/// "crashes with SIGSEGV while loading"
std::string describe(const Failure& failure);

}  // namespace biopsy
