#pragma once

#include "biopsy/coverage.h"
#include "pair/figures.h"

namespace biopsy::conversion {

/// How much of the converted model the `figures` speak for, which were measured on `judged` of its `samples`. There is
/// one for each output of the selection, or none if the time ran out first.
Coverage coverage_of(const Graph& converted, const OutputSelection& selection, const OutputChoice& choice,
                     const std::vector<OutputFigures>& figures, size_t samples, size_t judged);

}  // namespace biopsy::conversion
