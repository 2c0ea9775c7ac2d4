// Other places in a model where the nodes of a known failure stand together in the same way.
#pragma once

#include <string>
#include <vector>

#include "search/checker.h"

namespace biopsy {

/// The operator with the attributes that choose among its variants: words and switches, but no sizes or factors.
std::string variant_of(const Graph& graph, const Node& node);

/// Operators that all lead to the first of them.
struct Pattern {
  struct Step {
    std::string op;      ///< With its variant.
    size_t reader = 0;   ///< An earlier step,
    size_t operand = 0;  ///< and which of its operands this one gives.
  };
  std::vector<Step> steps;  ///< Empty where the nodes have no such form.

  /// Of the main region's nodes.
  static Pattern of(const Graph& reduced);
  /// The nodes of each place in the main region. No two places end in one node.
  std::vector<std::vector<Key>> places_in(const Dataflow& flow) const;
};

/// The places of the pattern that fail by themselves as `target` asks, and with the same `remark`. `flow` describes the
/// `recorded` case.
std::vector<std::vector<Key>> find_recurrences(Checker& checker, const Case& recorded, const Dataflow& flow,
                                               const Pattern& pattern, const Question& target,
                                               const std::string& remark, const std::set<Key>& known_culprits);

}  // namespace biopsy
