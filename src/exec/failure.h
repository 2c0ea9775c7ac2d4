#pragma once

#include <string>

#include "base/record.h"
#include "biopsy/common.h"

namespace biopsy {

/// "crashes with SIGSEGV while loading"
std::string describe(const Failure& failure);

/// "loading"
std::string activity_of(const Failure& failure);

Record record_of(const Failure& failure);

}  // namespace biopsy
