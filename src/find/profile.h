// Where a model's time and memory go, on both sides.
#pragma once

#include "biopsy/cost.h"
#include "oracle/answer.h"
#include "search/checker.h"

namespace biopsy {

struct ProfiledKernel {
  KernelCosts costs;
  Question question;  ///< About its first place alone.
  std::vector<Key> nodes;
  std::optional<Failure::Kind> past;  ///< The cost that is past its ratio, if one is.
};

/// Measures each distinct kernel of the main region by itself, so it needs no profiler of the runtime's. The question
/// is one of cost. It counts as one check.
std::vector<ProfiledKernel> profile(Checker& checker, const Question& whole);

}  // namespace biopsy
