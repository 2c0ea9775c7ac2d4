// One model on one runner or converter.
#pragma once

#include "biopsy/reduce.h"
#include "bundle/stored_repro.h"
#include "check/cache.h"
#include "check/sharing_executor.h"
#include "check/subjects.h"

namespace biopsy {

/// The same question as `repro` takes it. A repro folder supplies its own failure.
struct CellOptions {
  CellOptions(const CheckedModel& model, const CheckColumn& column, const CheckOptions& options);

  std::optional<StoredRepro> stored;  ///< It may hold the inputs.
  ReduceOptions asked;
};

/// A cell for each column that takes the model. `seconds_left` is nothing where there is no limit.
std::vector<CheckCell> check_model(SharingExecutor& executor, CellCache& cache, const CheckedModel& model,
                                   const CheckOptions& options,
                                   const std::function<std::optional<double>()>& seconds_left);

}  // namespace biopsy
