// The figures that `compare` shows. They decide nothing.
#pragma once

#include <optional>

#include "biopsy/compare.h"
#include "oracle/judge.h"

namespace biopsy {

Deviation deviation_of(const ComparedOutput& output);

/// Of the output that uses most of its tolerance.
std::optional<Deviation> worst_deviation(const std::vector<ComparedOutput>& outputs);

/// The same for those `values` that both recordings hold.
std::optional<Deviation> worst_deviation(const Dataflow& flow, const std::vector<ValueId>& values,
                                         const Recording& actual, const Recording& expected,
                                         const Tolerance& tolerance);

}  // namespace biopsy
