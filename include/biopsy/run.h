#pragma once

#include <optional>

#include "biopsy/common.h"

namespace biopsy {

struct RunOptions {
  Path model;
  Path output;         ///< An .npz file; with several samples, OUT.0.npz and so on. None if empty.
  std::string runner;  ///< "NAME[:key=value,...]"; the format's default if empty.
  InputOptions inputs;
  std::optional<double> timeout_seconds;
  uint64_t seed = 0;
  bool force = false;
  std::string via;  ///< A command, such as "ssh HOST", through which the runner's workers are started.
  std::vector<std::string> converters;  ///< The model passes through these before the runner gets it.
};

struct RunReport {
  struct Sample {
    double load_seconds = 0;  ///< One load may serve many samples.
    double run_seconds = 0;
    std::vector<TensorSummary> outputs;
  };
  std::string runner;
  std::string runtime;
  std::vector<Sample> samples;     ///< Those that ran.
  std::optional<Failure> failure;  ///< Of the next sample. Nothing is written then.
  std::vector<Path> files;
  std::vector<std::string> warnings;
  Placement placement;
};

/// Runs a model in a worker process. A crash, error or hang of the runtime is a result, not an exception.
RunReport run(const RunOptions& options);

}  // namespace biopsy
