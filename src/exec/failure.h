#pragma once

#include <string>

#include "base/json.h"
#include "biopsy/common.h"

namespace biopsy {

/// "crashes with SIGSEGV while loading"
std::string describe(const Failure& failure);

Json json_of(const Failure& failure);

}  // namespace biopsy
