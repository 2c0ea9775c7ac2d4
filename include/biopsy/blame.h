#pragma once

#include <optional>

#include "biopsy/cause.h"
#include "biopsy/reduce.h"

namespace biopsy {

struct BlameOptions {
  Path model;  ///< Or a repro folder, which supplies the inputs, the failure and the runner.
  FailureOptions failure;
  InputOptions inputs;
  Path expected;
  /// Also tries other releases of the runtime, which `uv` downloads: "FIRST..LAST", where either may be left out.
  std::optional<std::string> versions;
  uint64_t seed = 0;
  ProgressListener progress;
  std::optional<double> max_seconds;  ///< Bounds the whole command.
};

struct BlameReport {
  enum class Outcome : uint8_t {
    kFails,
    kDoesNotFail,
    kUndecided,    ///< It cannot be told without something that the statement asks for.
    kOutOfBudget,  ///< The time ran out before it was known whether the model fails.
    kDrift,        ///< The outputs differ because errors that are each within tolerance add up.
  };

  bool fails = false;
  std::string statement;  ///< What fails, or why there is nothing to blame.
  Failure failure;
  std::vector<std::string> details;
  Cause cause;
  uint64_t checks = 0;
  Path updated;  ///< The repro folder whose report now holds these findings, if any.
  std::vector<std::string> warnings;
  Outcome outcome = Outcome::kDoesNotFail;
  Coverage coverage;
  Precision precision;                 ///< The coarser of the two sides.
  std::optional<Fragility> fragility;  ///< For drift on a device of reduced precision.
  std::optional<CostHint> cost_hint;
};

/// Finds what to switch off so that a failing model works, and which releases have the failure.
BlameReport blame(const BlameOptions& options);

}  // namespace biopsy
