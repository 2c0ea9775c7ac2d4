// One node, or any other cut, as a model of its own.
#pragma once

#include <optional>
#include <string>

#include "graph/dataflow.h"

namespace biopsy {

/// Why a node of the main region cannot be a piece, if it cannot.
std::optional<std::string> obstacle_to_piece(const Dataflow& flow, NodeId node);

/// The node with its bodies, its handles and state, and the nodes that only prepare its constants.
Graph cut_piece(const Dataflow& flow, NodeId node);

/// Whether the rank of an input or output is unknown.
bool has_unranked_port(const Graph& piece);

/// Why a cut cannot be fed, naming each input that is at fault.
std::optional<std::string> untyped_inputs(const Graph& piece);

}  // namespace biopsy
