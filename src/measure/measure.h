// `compare` and `bench`, but for the pages that they write.
#pragma once

#include <functional>

#include "biopsy/bench.h"
#include "biopsy/compare.h"
#include "exec/executor.h"

namespace biopsy {

/// Is told the files that the command reads, before any time is spent on measuring.
using InputsListener = std::function<void(const std::vector<Path>&)>;

CompareReport measure_difference(const CompareOptions& options, const InputsListener& on_loaded,
                                 const MakeExecutor& make_executor = real_executor);
BenchReport measure_time(const BenchOptions& options, const InputsListener& on_loaded);

}  // namespace biopsy
