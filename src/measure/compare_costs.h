#pragma once

#include "biopsy/compare.h"
#include "oracle/judge.h"
#include "search/checker.h"

namespace biopsy {

/// Adds time and memory to a comparison, from `seen`, the answer about `whole`. They are measured in turns, and with
/// `locate` kernel by kernel, only where they are in question: by a ratio, by two releases, or by a hint.
void compare_costs(Checker& checker, const Question& whole, const Judgement& seen, const CompareOptions& options,
                   CompareReport& report);

}  // namespace biopsy
