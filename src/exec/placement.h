// Which provider or engine runs a model.
#pragma once

#include "exec/executor.h"

namespace biopsy {

/// Loads the case once more, if its runner can tell.
Placement find_placement(Executor& executor, const Case& subject, double timeout_seconds);

/// "OpenVINO runs 12 nodes, and CPU 3."
std::string describe(const Placement& placement);

/// A sentence for each provider that was asked for and runs nothing.
std::vector<std::string> idle_providers(const Placement& placement);

}  // namespace biopsy
