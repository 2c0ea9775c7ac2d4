// Finds errors that single pieces miss and that exposing values cures, such as those of a wrong fusion.
//
// Bisection finds a prefix of the graph that is wrong while the one before it is right. The reference then runs the
// last node on the runner's own values from the shorter prefix. If that gives what the runner gave, the node has only
// passed on earlier rounding, and the search goes on behind it from the reference's values.
#pragma once

#include "find/parts.h"
#include "search/checker.h"

namespace biopsy {

struct PrefixFinding {
  NodeId culprit = kNone;  ///< Goes wrong when it follows the nodes before it.
  bool drifts = false;     ///< There is no culprit, and errors that were passed on grew past the tolerance.
};

/// The question's case holds the reference's values for all of its main region, and `flow` is that of its graph.
PrefixFinding search_prefixes(Checker& checker, const Question& sought, const Dataflow& flow);

/// The culprit and a few nodes before it that go wrong together, none of them needless. Empty if it takes more.
std::vector<NodeId> smallest_group(Checker& checker, const Question& sought, const Dataflow& flow, NodeId culprit);

}  // namespace biopsy
