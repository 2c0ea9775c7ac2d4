#pragma once

#include "graph/dataflow.h"

namespace biopsy {

/// Whether a run may rightly depend on those before it.
bool declares_state(const Dataflow& flow);

}  // namespace biopsy
