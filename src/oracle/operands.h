// A case with other float inputs and weights. They are computed as they are read, so that weights stay on disk.
#pragma once

#include "exec/case.h"
#include "oracle/arithmetic.h"

namespace biopsy {

/// Each multiplied by `1 + u * share`, for seeded u in [-1, 1]. Runs come in pairs of opposite sign. Values that only
/// meet exact operators stay as they are, unless `every_node_rounds`.
Case perturbed(const Case& subject, double share, size_t run, bool every_node_rounds = false);

/// What the reference runs to measure noise. For a device, the perturbed runs come after one with the operands as that
/// holds them, and before one in which those past its range are infinite.
Case for_noise(const Case& subject, const Arithmetic& arithmetic, size_t run);
/// That last run counts only for an output that `has_overflowed`, since a mask's fill would make it excuse any error.
size_t runs_for_noise(const Arithmetic& arithmetic, bool has_overflowed);

/// Each moved to a nearby number that this precision holds exactly, so that rounding operands changes nothing.
Case made_exact_in(const Precision& precision, Case subject);

}  // namespace biopsy
