#pragma once

#include <memory>

#include "biopsy/reduce.h"
#include "reduce/check.h"

namespace biopsy {

/// Lets a shell command decide. Its logs go to `scratch`.
std::unique_ptr<Check> make_command_check(const FailureOptions& options, const Path& scratch);

}  // namespace biopsy
