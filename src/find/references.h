// Choosing what a runner is held against.
#pragma once

#include <expected>

#include "find/witnesses.h"
#include "oracle/answer.h"
#include "search/checker.h"

namespace biopsy {

/// The first of the question's reference, that reference with its values exposed, and the witnesses that gives the
/// `expected` outputs on every sample. Without witnesses, only the first is tried.
std::expected<Reference, Unknown> reference_that_gives(Checker& checker, const Question& open,
                                                       const std::vector<Case>& samples,
                                                       const std::vector<Arrays>& expected, Witnesses* witnesses);

/// A user's reference may give its outputs with no model at all. It then knows the whole and no part of it, so those
/// outputs choose another to stand in. Nothing for a reference that reads its model.
std::optional<std::expected<Reference, Unknown>> stand_in_if_model_is_ignored(Checker& checker, Question open,
                                                                              const std::vector<Case>& samples,
                                                                              Witnesses& witnesses);
constexpr std::string_view kIgnoresModel =
    "the reference ignores the model that it is given, so it serves for the whole model alone";

/// What records values for a question. An interpreter is too slow for that, if the format's reference will do.
Side recorder_for(const Question& question, const Format& format);

/// The name of one side, with its release where the other has the same name.
std::string name_beside(Executor& executor, const Side& side, const Side* other);

}  // namespace biopsy
