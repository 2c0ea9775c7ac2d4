// Which part of a side is at fault: one of its converters, or the runner.
#pragma once

#include "explain/cure.h"

namespace biopsy {

/// What that part says can be varied about it. `target` seeks just the failure of its case.
Variations variations_of_guilty_part(Search& search, const Question& target, const Failure& failure);

}  // namespace biopsy
