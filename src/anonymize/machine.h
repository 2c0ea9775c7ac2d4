#pragma once

#include "graph/format.h"

namespace biopsy {

/// What would tell a reader who made a folder, and where: this machine's user, host, home and working folder, each
/// after its description.
Properties machine_identity();

}  // namespace biopsy
