#pragma once

#include <optional>

#include "biopsy/bench.h"
#include "exec/executor.h"

namespace biopsy {

struct TimingBudget {
  int rounds = 1;
  double seconds = 0;  ///< Of repeated runs per runner, over all rounds.
};

/// Times vary between processes as well as within one. An odd number of rounds gives load and first run a median.
constexpr TimingBudget kWholeModel = {.rounds = 5, .seconds = 1};

/// The two take turns, and take turns to go first, so that a busy moment or a warm cache favours neither.
Timings time_in_turns(Executor& executor, const Case& subject, const std::optional<Side>& reference,
                      const TimingBudget& budget, double timeout_seconds);

/// A runner and an optional reference for models of one format.
class Stopwatch {
 public:
  Stopwatch(Executor& executor, const BenchOptions& options, const Graph& model);

  const Side& runner() const { return runner_; }
  const std::optional<Side>& reference() const { return reference_; }

  Timings time(const Path& model, const Graph& graph, const Recording& inputs, const TimingBudget& budget) const;

  /// The median for a model in the format of `graph` that only hands one number through, if such a model runs.
  std::optional<double> call_seconds(const Graph& graph, const TimingBudget& budget) const;

 private:
  Executor& executor_;
  Side runner_;
  std::optional<Side> reference_;
  double timeout_seconds_;
};

}  // namespace biopsy
