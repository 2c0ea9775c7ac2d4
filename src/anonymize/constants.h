// The part of `replace_data` that deals with constants.
#pragma once

#include "anonymize/ledger.h"
#include "anonymize/readings.h"

namespace biopsy {

/// Where a scalar or a short list is both structure and data, gives the structural readers a copy of their own. The
/// copies are new values, and the others keep their ids. True if there was any, so that `flow` no longer holds.
bool split_constants(Graph& graph, const Dataflow& flow, const GraphReadings& readings, const DataPolicy& policy);

/// Adds it to the region under a name that is not yet among `names`.
ValueId copy_constant(Graph& graph, RegionId region, ValueId constant, std::unordered_set<std::string>& names);

/// Passes over those that are `done`. Constants that were equal and are replaced stay equal.
void replace_constants(Graph& graph, const Dataflow& flow, const GraphReadings& readings, const std::vector<bool>& done,
                       const DataPolicy& policy, Renamer& renamer, Ledger& ledger);

}  // namespace biopsy
