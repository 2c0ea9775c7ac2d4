#pragma once

#include "biopsy/reduce.h"
#include "run/difference.h"
#include "run/runner.h"

namespace biopsy {

struct ReproContent {
  const ReduceReport& report;
  Path model_name;
  const Arrays& expected;
  const FailureOptions& options;
  const Runner* runner;     ///< Null where a check command decides.
  const Runner* reference;  ///< May be null.
  Tolerance tolerance;
  double timeout_seconds;
};

/// Adds `expected.npz`, `run.py`, `REPORT.md` and `report.json` to a folder that holds the model and its inputs.
/// None of them holds a local path, a check command or a custom runner.
void write_repro_files(const Path& folder, const ReproContent& content);

}  // namespace biopsy
