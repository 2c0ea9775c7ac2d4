#pragma once

#include "anonymize/ledger.h"
#include "graph/dataflow.h"

namespace biopsy {

/// The part of `replace_data` that deals with scales and zero points, whether values carry them or constants hold
/// them. Equal scales stay equal, and a bias's scale stays the product of two others. Returns, per value, whether its
/// data has been dealt with.
std::vector<bool> replace_quantization(Graph& graph, const Dataflow& flow, const std::vector<Use>& uses,
                                       const DataPolicy& policy, Ledger& ledger);

}  // namespace biopsy
