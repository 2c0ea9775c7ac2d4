// The commands that run a model, with the executor left open so that a test can give them a fake runtime.
#pragma once

#include "biopsy/blame.h"
#include "biopsy/reduce.h"
#include "exec/executor.h"

namespace biopsy {

ReduceReport run_reduction(const ReduceOptions& options, bool anonymous, const MakeExecutor& make_executor);
BlameReport run_blame(const BlameOptions& options, const MakeExecutor& make_executor);

}  // namespace biopsy
