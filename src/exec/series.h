// One model on many inputs. Loading takes longer than most runs, so it is done once for several.
#pragma once

#include <functional>
#include <optional>

#include "exec/executor.h"

namespace biopsy {

/// Only one run's values are in memory at a time.
struct Series {
  size_t count = 0;
  std::function<Recording(size_t)> inputs;
  std::function<void(size_t, Recording)> take_outputs;
};

/// Runs the case's model, which has to keep no state between runs, and stops at the first failure. The timeout is
/// that of one run.
std::optional<Failure> run_series(Executor& executor, const Case& subject, const Series& series,
                                  double timeout_seconds);

struct RepeatedRun {
  Outcome first;
  bool repeats_exactly = false;  ///< A second run of the loaded model gives the same bits.
};

/// Spares the search in later runs a load, where there is only this sample.
RepeatedRun run_twice(Executor& executor, const Case& sample, const RunLimits& limits);

}  // namespace biopsy
