// A slice's length is a shape, but where it starts may be an id or a chosen column. So it is moved, unless the shapes
// show where it lies: at an edge, in the middle, beside another slice that they show, or as one of a few equal parts.
#pragma once

#include <map>

#include "anonymize/ledger.h"
#include "anonymize/readings.h"

namespace biopsy {

/// Moves the windows whose bounds are constants or attributes, or sums with such. Returns the constants that now hold
/// new bounds, some of which it has added. `flow` no longer holds if it lists any in the ledger.
std::vector<ValueId> move_windows(Graph& graph, const Dataflow& flow, const GraphReadings& readings,
                                  const DataPolicy& policy, Ledger& ledger);

/// Numbers by an input and the place in it.
using Elements = std::map<std::pair<ValueId, size_t>, double>;

/// What moves the windows whose bounds come from these inputs of one run.
Elements move_fed_windows(const Dataflow& flow, const GraphReadings& readings, const std::map<ValueId, Tensor>& inputs,
                          const Traits& traits);

/// The tensor with one other number. The rest keep their bits, which a double would not.
Tensor with_element(const Tensor& tensor, size_t element, double number);

}  // namespace biopsy
