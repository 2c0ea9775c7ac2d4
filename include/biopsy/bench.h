#pragma once

#include <optional>

#include "biopsy/common.h"
#include "biopsy/cost.h"

namespace biopsy {

struct BenchOptions {
  Path model;             ///< Or a folder that `explode` has written.
  std::string runner;     ///< "NAME[:key=value,...]"; the format's default if empty.
  std::string reference;  ///< A second runner, timed in turns with the first; none if empty.
  InputOptions inputs;
  bool per_op = false;
  std::optional<double> seconds;  ///< Of repeated runs per runner and sample; 1 by default. A piece gets a twentieth.
  std::optional<double> timeout_seconds;
  Path html;
  Path csv;
  uint64_t seed = 0;
  bool force = false;
  ProgressListener progress;
  std::string via;  ///< A command, such as "ssh HOST", through which the runner's workers are started.
  std::vector<std::string> converters;  ///< The model passes through these before the runner gets it.
};

/// Measured over several rounds, each in a new process.
struct Timing {
  std::optional<Failure> failure;  ///< If set, there are no figures.
  double load_seconds = 0;         ///< The median of the rounds, like `first_seconds`.
  double first_seconds = 0;
  double median_seconds = 0;  ///< Of the runs after warm-up, like the two percentiles.
  double p10_seconds = 0;
  double p90_seconds = 0;
  uint64_t runs = 0;
  double peak_bytes = 0;  ///< What loading and running add to the process; the median of the rounds.
};

struct Timings {
  Timing runner;
  std::optional<Timing> reference;
  std::vector<CostComparison> costs;  ///< Empty unless both ran.

  /// The runner's median over the reference's, if both ran.
  std::optional<double> ratio() const;
};

struct BenchReport {
  struct Piece {
    std::string file;
    std::string op;
    std::vector<std::string> nodes;  ///< All that it stands for, by name or index.
    uint64_t in_main_region = 0;     ///< Of `count()`; the time of the others is part of their caller's.
    std::string inputs;              ///< Their types.
    bool recorded = false;           ///< Otherwise its inputs were generated.
    std::optional<Timings> timings;
    std::string note;  ///< Why there are none.
    /// Where the runtime fuses several nodes into the kernel `op`: the `nodes`, a list for each place.
    std::vector<std::vector<std::string>> groups;
    double call_seconds = 0;  ///< The part of its median that any call takes.
    bool is_written = true;   ///< Otherwise `file` is only a name, as `explode` would give it.

    bool ran() const { return timings && !timings->runner.failure; }
    /// At how many places the model has it.
    uint64_t count() const { return groups.empty() ? nodes.size() : groups.size(); }
    /// The median less the call; 0 if it did not run.
    double own_seconds() const;
    /// That times the count.
    double total_seconds() const;
    /// How much of its time the reference does not need; nothing unless both ran.
    std::optional<double> lost_seconds() const;
    /// Whether it takes half as long again as with the reference. Less than that may be noise.
    bool is_slower() const { return timings && timings->ratio() >= 1.5; }
  };

  std::string model;
  std::string runner;
  std::string runtime;
  std::string reference;
  std::string reference_runtime;
  std::vector<Timings> samples;  ///< The whole model; none for a folder.
  /// The slower ones by `lost_seconds`, then the others by `total_seconds`, then those that did not run.
  std::vector<Piece> pieces;
  std::optional<double> call_seconds;  ///< What the runner takes for a model without nodes.
  double sum_seconds = 0;              ///< Of the main region's pieces that ran.
  double sum_less_calls_seconds = 0;
  std::vector<std::string> warnings;
  std::vector<Path> files;
  bool knows_fusions = false;         ///< The runner has told which nodes it fuses, and those are one piece.
  std::optional<CostHint> cost_hint;  ///< For the whole, or else the piece that loses most.

  /// Whether a runner failed on the whole model, or no piece of a folder ran.
  bool failed() const;
};

/// Times a model, or its unique pieces. A runtime's failure is a result.
BenchReport bench(const BenchOptions& options);

}  // namespace biopsy
