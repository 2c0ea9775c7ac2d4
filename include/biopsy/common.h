// What every command shares: errors, interruption, progress and the description of a model's inputs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace biopsy {

using Path = std::filesystem::path;

/// Wrong usage or unusable input. The message names the object, the cause and what to try.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Thrown out of a command after `interrupt()`. Partial output, workers and scratch files are gone by then.
class Interrupted : public std::runtime_error {
 public:
  Interrupted() : std::runtime_error("interrupted") {}
};

/// Asks every running command to stop. Safe to call from a signal handler.
void interrupt();

/// Lets commands run again after `interrupt()`.
void clear_interrupt();

std::string version();

struct Progress {
  std::string stage;
  std::string detail;
  uint64_t done = 0;
  uint64_t total = 0;  ///< 0 when the end is not known.
};
using ProgressListener = std::function<void(const Progress&)>;

/// What a model is fed. Whatever is not given is generated from the seed.
struct InputOptions {
  Path file;                        ///< A file or a folder of samples, in any form that docs/commands.md lists.
  std::vector<std::string> shapes;  ///< "NAME=1x3x224x224" or "NAME:[1,3,224,224]"
  std::vector<std::string> dims;    ///< "batch=4"
  std::vector<std::string> ranges;  ///< "NAME=0,100"
};

/// A part of a model, chosen as `extract` chooses it: by values, by `nodes`, or by `around`.
struct PartOptions {
  std::vector<std::string> from;
  std::vector<std::string> to;
  std::string nodes;   ///< Indices, such as "10-20,33".
  std::string around;  ///< A node's name or index.
  int radius = 1;
  std::optional<int> region;

  bool selects_nodes() const { return !from.empty() || !to.empty() || !nodes.empty() || !around.empty(); }
};

/// A tensor's content in brief. The figures cover its finite numbers.
struct TensorSummary {
  std::string name;
  std::string type;     ///< "float32[1,1000]"
  std::string preview;  ///< Its first elements.
  uint64_t count = 0;   ///< Of numbers; 0 for strings.
  uint64_t nans = 0;
  uint64_t infinities = 0;
  uint64_t zeros = 0;
  double min = 0;
  double max = 0;
  double mean = 0;
  double deviation = 0;
};

/// What to do with content that cannot be scrambled, such as a compiled blob.
enum class OpaquePolicy : uint8_t { kRefuse, kKeep, kDrop };

/// What an anonymous model hides and what it still shows.
struct Disclosure {
  std::vector<std::string> replaced;
  std::vector<std::string> visible;
  std::vector<std::string> warnings;
  uint64_t original_bytes = 0;  ///< Of the constants, attribute data and real inputs that stayed as they were.
};

/// How many nodes each provider or engine of a runtime has taken. Empty where the runner has no choice.
using Placement = std::vector<std::pair<std::string, uint64_t>>;

/// How a run of a model went wrong.
struct Failure {
  enum class Kind : uint8_t { kCrash, kError, kHang, kMismatch, kNonFinite, kSlow, kCheck, kSlowLoad, kMemory };
  Kind kind = Kind::kError;
  std::string phase;    ///< "load" or "run", where the runtime itself failed.
  int signal = 0;       ///< The signal that ended the process, if one did.
  int exit_status = 0;  ///< Of a check command, or of a runtime that exited by itself.
  std::string message;
};

/// "crash", "error", "hang", "mismatch", "nonfinite", "slow", "check", "slow_load" or "memory".
std::string to_string(Failure::Kind kind);

}  // namespace biopsy
