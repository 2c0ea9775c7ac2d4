// A case with other float inputs and weights. They are computed as they are read, so that weights stay on disk.
#pragma once

#include "exec/case.h"

namespace biopsy {

/// Each multiplied by `1 + u * share`, for seeded u in [-1, 1]. Runs come in pairs of opposite sign. Values that only
/// meet exact operators stay as they are, unless `every_node_rounds`.
Case perturbed(const Case& subject, double share, size_t run, bool every_node_rounds = false);

/// Each as a device of this precision holds it, those that are settings of an operator too.
Case as_held_in(const Precision& precision, const Case& subject);

/// Each moved to a nearby number that this precision holds exactly, so that rounding operands changes nothing.
Case made_exact_in(const Precision& precision, Case subject);

}  // namespace biopsy
