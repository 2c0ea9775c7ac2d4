#pragma once

#include "anonymize/ledger.h"
#include "anonymize/readings.h"

namespace biopsy {

/// The part of `replace_data` that deals with the attributes of nodes and the defaults of functions.
void replace_attributes(Graph& graph, const Dataflow& flow, const GraphReadings& readings, const DataPolicy& policy,
                        Renamer& renamer, Ledger& ledger);

}  // namespace biopsy
