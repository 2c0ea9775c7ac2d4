// Choosing what a runner is held against.
#pragma once

#include <expected>

#include "oracle/answer.h"
#include "search/checker.h"

namespace biopsy {

/// The format's second opinion, started; else why there is none.
std::expected<Side, std::string> start_second_opinion(Executor& executor, const Side& runner, const Format& format);

/// The first of the question's reference, that reference with its values exposed, and the second opinion that gives
/// the `expected` outputs on every sample. With `is_chosen`, only the first is tried.
std::expected<Reference, Unknown> reference_that_gives(Checker& checker, const Question& open,
                                                       const std::vector<Case>& samples,
                                                       const std::vector<Arrays>& expected, bool is_chosen);

/// What the question's reference gives on the samples, if it is a user's own that does so with no model at all. Such a
/// one knows the whole model and no part of it, so these can only serve as expected outputs.
std::optional<std::vector<Arrays>> outputs_if_model_is_ignored(Executor& executor, const Question& open,
                                                               const std::vector<Case>& samples);

/// What records values for a question. An interpreter is too slow for that, if the format's reference will do.
Side recorder_for(const Question& question, const Format& format);

/// The name of one side, with its release where the other has the same name.
std::string name_beside(Executor& executor, const Side& side, const Side* other);

}  // namespace biopsy
