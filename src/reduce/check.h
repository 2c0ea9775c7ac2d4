// A check says whether a model fails, and how. The search knows nothing else about failures.
#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "run/recording.h"

namespace biopsy {

/// A model and its inputs, both as data and as files.
struct Trial {
  const Graph& graph;
  const Recording& values;
  Path model;
  Path inputs;
  std::stop_token stop;
};

struct Observation {
  std::optional<Failure> failure;
  /// Equal for the same bug, however the model is cut or renamed.
  std::string signature;
  /// False where nothing can be concluded: the time ran out, or the reference rejects the model too.
  bool conclusive = true;
  bool reference_ran = false;
  double seconds = 0;
  double magnitude = 0;       ///< For different outputs, the largest error relative to the largest expected value.
  std::vector<Key> suspects;  ///< Nodes of the main region that are worth trying first.
  std::string remark;         ///< Why this is no failure, if that needs saying.

  // Only for the report, so the journal does not keep them.
  std::vector<std::string> details;
  Arrays expected;
};

class Check {
 public:
  virtual ~Check() = default;
  /// May be called from several threads at once.
  virtual Observation observe(const Trial& trial) const = 0;
  /// From now on, the check looks for the failure that the original model showed.
  virtual void lock_on(const Observation& /*first*/) {}
};

/// How long a candidate may take once the original has taken `first_seconds`. Candidates are smaller, so the factor is
/// generous, and the floor covers a busy machine.
inline double candidate_timeout(double first_seconds) { return std::max(10 * first_seconds, 20.0); }

}  // namespace biopsy
