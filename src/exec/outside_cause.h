#pragma once

#include <optional>
#include <string>

#include "exec/outcome.h"
#include "exec/side.h"

namespace biopsy {

/// If it is plain that the machine has ended the run, and not the model: the cause, and what to try.
std::optional<std::string> outside_cause(const Outcome& outcome, const Side& runner);

}  // namespace biopsy
