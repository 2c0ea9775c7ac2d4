#pragma once

#include <string>

#include "base/record.h"
#include "biopsy/common.h"

namespace biopsy {

/// "crashes with SIGSEGV while loading"
std::string describe(const Failure& failure);

/// "loading"
std::string activity_of(const Failure& failure);

/// It runs to its end, but takes too much time or memory beside the reference.
bool is_cost(const Failure& failure);

/// It has met a limit of time or memory.
bool was_stopped(const Failure& failure);

Record record_of(const Failure& failure);

}  // namespace biopsy
