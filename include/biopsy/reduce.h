#pragma once

#include <optional>

#include "biopsy/cause.h"
#include "biopsy/common.h"
#include "biopsy/cost.h"
#include "biopsy/coverage.h"
#include "biopsy/precision.h"

namespace biopsy {

/// What counts as the failure. With no `check`, the runner is tried against its reference.
struct FailureOptions {
  std::string runner;
  std::string reference;
  std::optional<double> rtol;
  std::optional<double> atol;
  std::optional<double> timeout_seconds;
  std::optional<double> slower_than;  ///< A ratio of run times.
  std::string check;                  ///< A shell command with {model}, and optionally {inputs}.
  std::vector<int> fail_codes;
  std::vector<std::string> fail_regexes;
  std::string via;  ///< A command, such as "ssh HOST", through which the runner's workers are started.
  std::vector<std::string> witnesses;      ///< Further runners whose word counts when a single node is in doubt.
  std::vector<std::string> converters;     ///< The model passes through these before the runner gets it.
  std::optional<double> slower_load_than;  ///< As `slower_than`, for the time to load.
  std::optional<double> more_memory_than;  ///< The same for the peak memory of loading and running.
};

struct ReduceOptions {
  Path model;
  Path output;  ///< A folder. Whatever cannot be shared goes to OUTPUT.private.
  FailureOptions failure;
  InputOptions inputs;
  std::optional<uint64_t> max_checks;
  std::optional<double> max_seconds;
  bool resume = false;
  bool allow_original_data = false;             ///< For `repro`.
  OpaquePolicy opaque = OpaquePolicy::kRefuse;  ///< For `repro`.
  uint64_t seed = 0;
  size_t jobs = 1;  ///< Checks run at once. The result is the same for any number.
  bool force = false;
  ProgressListener progress;
  Path expected;        ///< Outputs that are held to be right. They choose the reference, and are never shipped.
  std::string command;  ///< The user's command line, if there is one, for a hint to repeat.
  bool all = false;     ///< Goes on after the first failure, and writes a numbered folder for each.
  bool include_runner = false;  ///< Copies a custom runner into the folder, as it is.
  /// Lets the runtime's newest release be a witness, which is downloaded. "FIRST..LAST", or empty for any.
  std::optional<std::string> versions;
};

struct ReduceReport {
  enum class Outcome : uint8_t {
    kWritten,
    kDoesNotFail,
    kCannotBeShared,
    kDrift,
    kOutOfBudget,  ///< The budget ran out before it was known that there is a bug to reduce.
    kUndecided,    ///< It cannot be told without something that the statement asks for.
  };
  struct Size {
    uint64_t nodes = 0;  ///< Constant nodes count as weights.
    uint64_t bytes = 0;  ///< Of weights.
  };

  Outcome outcome = Outcome::kDoesNotFail;
  std::string statement;  ///< The finding in a sentence or two.
  Failure failure;
  Size before;
  Size after;
  uint64_t checks = 0;
  bool out_of_budget = false;
  double failure_rate = 1;  ///< Below 1 for a flaky failure.
  bool anonymous = false;
  std::string graph;                 ///< The result as text.
  std::vector<std::string> details;  ///< Expected against actual, and the like.
  Disclosure disclosure;
  std::vector<std::string> original_data;   ///< What the failure needs, by original name. Never written to the folder.
  std::vector<std::string> other_failures;  ///< Met on the way, and saved in the private folder.
  Path output;
  Path private_folder;
  /// A node on which implementations disagree, where either side may be wrong.
  struct Hint {
    std::string node;
    std::string command;  ///< Reduces that disagreement.
  };
  std::optional<Hint> hint;
  std::optional<bool> changes_outputs;  ///< For a failure that was found in a part of the model.
  bool ran_script = false;              ///< `run.py` has shown the failure in the finished folder.
  std::string title;                    ///< A line for a tracker.
  Cause cause;
  /// With `all`, one for each distinct failure. The fields above then tell of the run as a whole.
  std::vector<ReduceReport> findings;
  uint64_t count = 1;                 ///< For one of those: in how many places of the model it occurs.
  bool has_generated_inputs = false;  ///< The user's file lacked an input, or one was resized.
  std::vector<std::string> warnings;  ///< About the inputs, by original name. Never written to the folder.
  uint64_t runs = 1;                  ///< Of one loaded model. The last shows the failure.
  Placement placement;
  Coverage coverage;                   ///< Of the user's model. Never written to the folder.
  Precision precision;                 ///< The coarser of the two sides.
  std::optional<Fragility> fragility;  ///< For drift on a device of reduced precision.
  std::optional<CostHint> cost_hint;
  /// For a cost that was found in one kernel: how much of the model's cost all its places make up, to one digit.
  std::optional<double> share_of_whole;
};

/// Cuts a failing model down to a small one that fails in the same way, keeping names and weights.
ReduceReport reduce(const ReduceOptions& options);

/// The same, but also anonymises the result, audits it, and verifies that it still fails.
ReduceReport repro(const ReduceOptions& options);

}  // namespace biopsy
