// Failures that need a model that has been run before.
#pragma once

#include <span>

#include "oracle/answer.h"
#include "search/checker.h"

namespace biopsy {

/// Runs the samples in order in one loaded model, and the last one twice. Each later run is held against a freshly
/// loaded reference. The case of a failure ends with the first run that goes wrong.
/// `passed` has the `content_hash` of the outputs with which each sample has passed, as far as that is known.
Answer find_in_later_runs(Checker& checker, const Question& open, std::span<const Case> samples,
                          std::span<const uint64_t> passed);

struct RepeatedRun {
  Outcome first;
  bool repeats_exactly = false;  ///< A second run of the loaded model gives the same bits.
};

/// Spares `find_in_later_runs` a load, where there is only this sample.
RepeatedRun run_twice(Executor& executor, const Case& sample, const RunLimits& limits);

/// The first node whose result is wrong in the last run of a case, with every value made an output.
NodeId first_wrong_node(Checker& checker, const Question& question);

/// So many samples get a freshly loaded model on each side. For the others it stays loaded.
constexpr size_t kFreshSamples = 8;

/// Bounds the files that are open at once.
constexpr size_t kMostSamplesInOrder = 64;

}  // namespace biopsy
