// What a converter does to outputs by design: other names, types and layouts. run.py allows the same.
#pragma once

#include "exec/case.h"
#include "exec/side.h"

namespace biopsy {

/// The outputs under the graph's keys, each in the form that comes closest to the expected one.
Recording conformed(const Graph& graph, const Arrays& outputs, const Recording& expected, Side::Leeway leeway);

}  // namespace biopsy
