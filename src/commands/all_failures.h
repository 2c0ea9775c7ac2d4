#pragma once

#include "commands/job.h"

namespace biopsy {

/// Reduces a failure, cuts its culprits out, and goes on until the rest passes. Writes a numbered folder for each.
ReduceReport reduce_all_failures(Job& job);

}  // namespace biopsy
