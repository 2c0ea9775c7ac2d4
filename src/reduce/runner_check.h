#pragma once

#include <memory>

#include "biopsy/reduce.h"
#include "reduce/check.h"
#include "run/difference.h"

namespace biopsy {

struct RunnerPair {
  const Runner& runner;
  const Runner* reference;  ///< Null where there is none.
  Tolerance tolerance;
  double timeout_seconds;
};

/// Runs the model, and takes the first of: crash, error, hang, different outputs, non-finite outputs. With
/// `slower_than`, it times the two runners instead of comparing their outputs.
std::unique_ptr<Check> make_runner_check(const RunnerPair& runners, const FailureOptions& options,
                                         const Graph& original);

}  // namespace biopsy
