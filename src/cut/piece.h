// One node as a model of its own.
#pragma once

#include <optional>
#include <string>
#include <unordered_set>

#include "run/recording.h"

namespace biopsy {

/// Why a node of the main region cannot be a piece, if it cannot.
std::optional<std::string> obstacle_to_piece(const Dataflow& flow, NodeId node);

/// The node with its bodies, its handles and state, and the nodes that only prepare its constants.
Graph cut_piece(const Dataflow& flow, NodeId node);

/// Turns the `learned` constants into inputs, where a runtime can be fed them, and enters their data in `values`.
void strip(Graph& piece, const std::unordered_set<Key>& learned, Recording& values);

}  // namespace biopsy
