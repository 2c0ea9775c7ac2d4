#pragma once

#include <optional>

#include "biopsy/compare.h"
#include "run/difference.h"
#include "run/recording.h"

namespace biopsy {

/// The stored number that means 0, for a value that is quantised; 0 if it has one per channel.
std::optional<double> zero_point_of(const Dataflow& flow, ValueId value);

Deviation deviation(const Datum& actual, const Datum& expected, const Tolerance& tolerance,
                    std::optional<double> zero_point);

/// Of those `values` that both recordings hold, the one that uses most of its tolerance.
std::optional<Deviation> worst_deviation(const Dataflow& flow, const std::vector<ValueId>& values,
                                         const Recording& actual, const Recording& expected,
                                         const Tolerance& tolerance);

inline bool is_wrong(const std::optional<Deviation>& deviation) { return deviation && deviation->wrong > 0; }

/// A run's outputs by key. One that the runner has left out is there, and holds nothing.
Recording outputs_by_key(const Graph& graph, const Arrays& outputs);

}  // namespace biopsy
