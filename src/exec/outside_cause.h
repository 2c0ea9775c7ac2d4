#pragma once

#include <optional>
#include <string>

#include "exec/case.h"
#include "exec/outcome.h"

namespace biopsy {

/// If it is plain that the machine has ended the run, and not the model: the cause, and what to try.
std::optional<std::string> outside_cause(const Outcome& outcome, const Side& runner);

/// The same for a run that was stopped for its memory, with no more of it than such a model may need.
std::optional<std::string> lack_of_room(const Outcome& outcome, const Case& subject, const RunLimits& limits);

}  // namespace biopsy
