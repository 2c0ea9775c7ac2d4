#pragma once

#include "check/results.h"
#include "report/page.h"

namespace biopsy {

/// The distinct failures, and the matrix.
Page page_of(const CheckReport& report);

/// A test for each cell. One that the baseline has is skipped, so that only what is new turns a build red.
std::string to_junit(const CheckReport& report);

}  // namespace biopsy
