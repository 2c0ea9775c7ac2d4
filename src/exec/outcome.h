// What goes into one run, and what comes out of it.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "exec/failure.h"
#include "formats/numpy/npz.h"

namespace biopsy {

constexpr std::string_view kUnnamedRuntime = "a custom runner";

struct RuntimeVersions {
  std::string runtime;  ///< "onnxruntime 1.26.0"
  std::string python;
  std::string numpy;
  /// What the runtime's bug tracker asks for, with {system} in place of that.
  std::vector<std::pair<std::string, std::string>> tracker_fields;
  std::string system;                     ///< "Linux 6.1.0 x86_64", of the machine that it runs on.
  std::vector<std::string> packages;      ///< As pip takes them, where the runtime's name does not say that.
  std::vector<std::string> far_identity;  ///< That machine's user, host and paths, if it is another one.
  bool places_nodes = false;              ///< It can tell which provider or engine runs a model.
  bool is_fork_safe = false;              ///< A custom runner may be imported once for all runs.
  std::string precision;                  ///< What its settings ask for, such as "tf32". Empty if it cannot tell.
  bool uses_device = false;               ///< A GPU or the like, which jobs have to share.
  std::set<std::string> operators;        ///< Those that it has, if it says.
};

/// Long enough for a large model to load on a busy machine.
constexpr double kDefaultTimeoutSeconds = 300;

struct Outcome;

/// Limits below the timeout and the machine's memory. 0 is none.
struct Cutoff {
  std::string phase;   ///< Of a `Failure`.
  double seconds = 0;  ///< For that phase alone.
  double bytes = 0;
};

/// How far a run on a built-in runner's CPU may depart from a user's own program, to end sooner. No number changes, but
/// costs do, and a crash or a race may.
enum class Haste : uint8_t {
  kNone,
  kOfMemory,  ///< Its heap lies in large pages.
  kFull,      ///< Its threads may wait in another way, too.
};

struct RunLimits {
  double timeout_seconds = kDefaultTimeoutSeconds;
  /// The model is run `least_runs` times, and on up to `most_runs` until `most_seconds` have passed.
  int least_runs = 1;
  int most_runs = 1;
  double most_seconds = 0;
  std::stop_token stop;
  bool wants_placement = false;
  bool wants_kernels = false;
  /// An ending that the user has named as the failure is never put down to the machine. May be empty.
  std::function<bool(const Outcome&)> is_named_by_user;
  /// For loading alone, after which the timeout starts anew. With 0, the timeout covers both. The executor sets it.
  double load_seconds = 0;
  Cutoff cutoff;
  Haste haste = Haste::kNone;
  bool must_load = false;        ///< Also where the executor keeps models loaded.
  bool may_stay_loaded = false;  ///< The executor sets it.
  // The executor sets these for a side with converters.
  Path converts_to;
  bool adapts_inputs = false;
  bool may_move_channels = false;
};

struct Outcome {
  /// A crash, an error or a limit. A command has one only if it hangs; what its status means is for the judge to say.
  std::optional<Failure> failure;
  /// The error is a limit of our own driver, and says nothing of the model or the runtime.
  bool beyond_driver = false;
  Arrays outputs;  ///< They stay on disk for as long as they are held.
  double load_seconds = 0;
  std::vector<double> run_seconds;  ///< On the first inputs.
  double peak_bytes = 0;            ///< What loading and running have added to the process, up to where it was stopped.
  std::vector<Arrays> earlier_outputs;  ///< Of those of the case's earlier runs that ended well.
  Placement placement;
  /// The values that the runtime still computes once it has optimised the model, each with its kernel.
  std::vector<std::pair<std::string, std::string>> kernels;

  int status = 0;   ///< Of a command, as a shell reports it: 128 + N for signal N.
  std::string log;  ///< What a command printed.
};

}  // namespace biopsy
