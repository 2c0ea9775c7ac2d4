// Which parts of a graph are judged by themselves.
#pragma once

#include "find/survey.h"
#include "graph/format.h"

namespace biopsy {

/// The nodes that round once, at their end: one with quantised values, or those between dequantising and quantising.
std::vector<Part> quantized_groups(const Dataflow& flow);

/// The nodes that neither belong to one of the `groups` nor touch a quantised value.
std::vector<NodeId> float_nodes(const Dataflow& flow, const std::vector<Part>& groups);

/// Each node that can run by itself, but for the calls of functions.
std::vector<Part> single_nodes(const Dataflow& flow);

/// Each float node whose operands can all be made exact in a coarser type. Where the device rounds sums
/// on the way, exact operands are of no help with a long one.
std::vector<Part> nodes_with_plain_operands(const Dataflow& flow, const Precision& device);

/// The part with a few of the nodes that follow it, which show whether the sign of a zero matters.
Part with_readers(const Dataflow& flow, const Part& part);

}  // namespace biopsy
