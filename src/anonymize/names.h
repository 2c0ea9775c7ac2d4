#pragma once

#include <functional>

#include "anonymize/name_map.h"
#include "graph/graph.h"

namespace biopsy {

/// Their names are a runtime's vocabulary, and stay.
std::vector<ValueId> values_named_by_runtime(const Graph& graph);

/// Visits every name that a user chose, in the order in which they are numbered: each node's inputs and outputs, then
/// the region's. A name may be visited more than once, but each stored copy of it exactly once.
void for_each_name(Graph& graph, const std::function<void(NameKind, std::string&)>& visit);

void rename_all(Graph& graph, Renamer& renamer);

}  // namespace biopsy
