// What precision a side is entitled to.
#pragma once

#include "exec/executor.h"

namespace biopsy {

/// What its settings ask for, where its driver knows that; else what a tiny model shows of it. That takes one load, or
/// five if the runner refuses one of the model's operators, and one more if the user's `model` holds float16.
Precision learn_precision(Executor& executor, const Side& side, const Graph& model, double timeout_seconds);

}  // namespace biopsy
