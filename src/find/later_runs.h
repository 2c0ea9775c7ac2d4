// Failures that need a model that has been run before.
#pragma once

#include <expected>

#include "find/looks.h"

namespace biopsy {

/// Runs the samples in order in one loaded model, and the last one twice. Each later run is held against a freshly
/// loaded reference. The finding's case ends with the first run that goes wrong. The error says what was tried instead.
std::expected<Finding, std::string> look_at_later_runs(Checker& checker, std::span<const Case> samples,
                                                       Criterion criterion);

struct RepeatedRun {
  Outcome first;
  bool repeats_exactly = false;  ///< A second run of the loaded model gives the same bits.
};

/// Spares `look_at_later_runs` a load, where there is only this sample.
RepeatedRun run_twice(Executor& executor, const Case& sample, const RunLimits& limits);

/// The first node whose result is wrong in the last run of a case, with every value made an output.
NodeId first_wrong_node(Checker& checker, const Finding& finding);

/// Bounds the files that are open at once.
constexpr size_t kMostSamplesInOrder = 64;

}  // namespace biopsy
