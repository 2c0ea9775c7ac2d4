// A case with other float inputs and weights. They are computed as they are read, so that weights stay on disk.
#pragma once

#include "exec/case.h"
#include "oracle/arithmetic.h"

namespace biopsy {

/// Each multiplied by `1 + u * share`, for seeded u in [-1, 1]. Runs come in pairs of opposite sign. Values that only
/// meet exact operators stay as they are, unless `every_node_rounds`.
Case perturbed(const Case& subject, double share, size_t run, bool every_node_rounds = false);

/// What the reference runs to measure noise. For a device, the first run has the operands as that holds them.
Case for_noise(const Case& subject, const Arithmetic& arithmetic, size_t run);
size_t runs_for_noise(const Arithmetic& arithmetic);

/// Those that this precision would round to infinity made smaller. Nothing if there are none.
std::optional<Case> moved_into_range(const Precision& precision, const Case& subject);

/// Each moved to a nearby number that this precision holds exactly, so that rounding operands changes nothing.
Case made_exact_in(const Precision& precision, Case subject);

}  // namespace biopsy
