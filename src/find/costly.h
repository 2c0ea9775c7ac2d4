// The finders for time and memory.
#pragma once

#include "biopsy/reduce.h"
#include "find/profile.h"

namespace biopsy {

/// The kernel that is past the ratio and loses most; else the whole model, if that is past it. `seen` is the answer
/// about the whole, and `kernels` are its profile.
Answer find_cost(Checker& checker, const Question& whole, const Judgement& seen, std::vector<ProfiledKernel> kernels);

/// A sentence.
std::string describe_share(double share_of_whole);

/// For a model whose outputs agree: a cost of over three times the reference's. Only what `seen` suggests is measured.
std::optional<CostComparison> notice_cost(Checker& checker, const Question& whole, const Judgement& seen);

/// With the `repro` command that reduces it.
CostHint hint_at(const CostComparison& cost, const Path& model, const FailureOptions& sides,
                 const InputOptions& inputs);

/// For a hang or a blow-up, so that a search need not wait for the whole limit. Nothing where a slow build could be
/// taken for it, or little would be gained.
std::optional<EarlyStop> early_stop_for(Executor& executor, const Question& question, const Judgement& seen);

}  // namespace biopsy
