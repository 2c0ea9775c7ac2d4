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

/// What that gives where all is well.
Passes right_in_a_row(size_t runs);

/// The first node whose result is wrong in the last run of a case, with every value made an output.
NodeId first_wrong_node(Checker& checker, const Question& question);

/// Bounds the files that are open at once.
constexpr size_t kMostSamplesInOrder = 64;

}  // namespace biopsy
