#pragma once

#include <optional>

#include "biopsy/common.h"
#include "biopsy/conversion.h"
#include "biopsy/coverage.h"

namespace biopsy {

struct MendOptions {
  Path converted;
  Path original;
  Path output;
  std::optional<double> sqnr_db;  ///< What each output that counts has to reach. Or `cosine`, or `top1`.
  std::string runner;             ///< "NAME[:key=value,...]"; the format's default if empty.
  std::string reference;          ///< Runs the original; `runner` if empty.
  InputOptions inputs;
  OutputChoice choice;
  std::optional<double> timeout_seconds;
  uint64_t seed = 0;
  size_t jobs = 0;  ///< Models run at once; 0 for all cores.
  bool force = false;
  ProgressListener progress;
  std::string via;  ///< A command, such as "ssh HOST", through which the runner's workers are started.
  std::optional<double> max_seconds;  ///< Bounds the whole command.
  std::optional<double> cosine;       ///< Further `Targets`.
  std::optional<double> top1;
  std::vector<std::string> ports;  ///< Pairs of inputs or outputs, as "CONVERTED=ORIGINAL".
};

struct MendReport {
  template <typename T>
  struct Change {
    T before{};
    T after{};
  };
  /// A model that was built and run.
  struct Point {
    uint64_t segments = 0;  ///< Restored.
    uint64_t bytes = 0;
    double sqnr_db = 0;
    bool chosen = false;
  };
  struct Samples {
    uint64_t count = 0;
    Change<double> sqnr_db;  ///< Of the worst output.
    Change<std::vector<OutputFigures>> figures;
  };

  /// If not, nothing was written, and each `after` is that of the best model that was found.
  bool reached = false;
  double target_db = 0;  ///< NaN if only other targets were given.
  Path output;
  std::string runner;
  std::string runtime;
  std::vector<SegmentReport> restored;  ///< The most harmful first.
  std::vector<std::string> exclude;     ///< Their nodes, with those of their branches and loop bodies.
  std::string exclude_option;           ///< The converter's argument that takes such a list.
  Change<uint64_t> bytes;
  uint64_t original_bytes = 0;
  Samples searched;  ///< The segments were chosen on these.
  Samples held_out;
  std::vector<Point> curve;  ///< By rising size.
  MatchCounts matching;
  std::vector<std::string> remarks;
  std::vector<std::string> warnings;
  bool out_of_budget = false;
  Coverage coverage;
  std::vector<Gate> gates;         ///< On the worse of the two groups of samples.
  bool has_used_held_out = false;  ///< The first choice missed a target on them, so the search went on with all.
};

/// Writes the converted model with as few bytes' worth of the original's segments as reach the targets.
MendReport mend(const MendOptions& options);

}  // namespace biopsy
