// The part of `replace_data` that deals with constants.
#pragma once

#include "anonymize/ledger.h"
#include "anonymize/readings.h"

namespace biopsy {

/// Where a scalar or a short list is both structure and data, gives the structural readers a copy of their own. The
/// copies are new values, and the others keep their ids.
void split_constants(Graph& graph, const DataPolicy& policy);

/// Passes over those that are `done`. Constants that were equal and are replaced stay equal.
void replace_constants(Graph& graph, const Dataflow& flow, const std::vector<Readings>& readings,
                       const std::vector<bool>& done, const DataPolicy& policy, Renamer& renamer, Ledger& ledger);

}  // namespace biopsy
