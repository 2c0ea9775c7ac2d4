#pragma once

#include <optional>

#include "biopsy/bench.h"
#include "run/recording.h"

namespace biopsy {

struct TimingBudget {
  int rounds = 1;
  double seconds = 0;  ///< Of repeated runs per runner, over all rounds.
};

/// A runner and an optional reference for models of one format.
class Stopwatch {
 public:
  Stopwatch(const BenchOptions& options, const Format& format);

  const Runner& runner() const { return runner_; }
  const std::optional<Runner>& reference() const { return reference_; }

  /// The two take turns, and take turns to go first, so that a busy moment or a warm cache favours neither.
  Timings time(const Path& model, const Path& inputs, const TimingBudget& budget) const;
  Timings time(const Path& model, const Graph& graph, const Recording& inputs, const TimingBudget& budget) const;

  /// The median for a model in the format of `graph` that only hands one number through, if such a model runs.
  std::optional<double> call_seconds(const Graph& graph, const TimingBudget& budget) const;

 private:
  Runner runner_;
  std::optional<Runner> reference_;
  double timeout_seconds_;
};

}  // namespace biopsy
