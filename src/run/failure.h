#pragma once

#include <string>

#include "biopsy/common.h"

namespace biopsy {

/// "crashes with SIGSEGV while loading"
std::string describe(const Failure& failure);

}  // namespace biopsy
