#pragma once

#include <map>
#include <string>

#include "graph/graph.h"

namespace biopsy::glow {

/// Finds the input or output that a deferred weight or a recorded tensor belongs to, as Glow's runner does.
class NameMatcher {
 public:
  NameMatcher(const Graph& graph, const std::vector<ValueId>& ports);

  /// kNone if there is none.
  ValueId find(const std::string& name) const;

 private:
  std::map<std::string, ValueId> ports_;  // By name, and by legalized name.
  std::multimap<std::string, ValueId> truncated_;
};

}  // namespace biopsy::glow
