#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/process.h"
#include "base/staging.h"
#include "formats/numpy/npz.h"
#include "run/failure.h"
#include "run/runner_spec.h"

namespace biopsy {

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

}  // namespace biopsy
