// Choosing what a runner is held against.
#pragma once

#include <expected>

#include "search/checker.h"

namespace biopsy {

/// The format's second opinion, started; else why there is none.
std::expected<RunnerSpec, std::string> start_second_opinion(Executor& executor, const RunnerSpec& runner,
                                                            const Format& format);

/// The first of the criterion's reference, that reference with its values exposed, and the second opinion that gives
/// the `expected` outputs on every sample; else a statement that none does. With `is_chosen`, only the first is tried.
std::expected<Criterion, std::string> reference_that_gives(Checker& checker, const std::vector<Case>& samples,
                                                           const std::vector<Arrays>& expected, Criterion criterion,
                                                           bool is_chosen);

/// What records values for a criterion. An interpreter is too slow for that, if the format's reference will do.
RunnerSpec recorder_for(const RunnerSpec& runner, const Criterion& criterion, const Format& format);

}  // namespace biopsy
