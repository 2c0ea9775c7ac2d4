#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace biopsy {

struct ParameterUse {
  NodeId node = kNone;
  std::string attribute;
};

/// The attributes of operators that a function's parameter ends up in, through any bodies and further calls.
std::vector<ParameterUse> find_parameter_uses(const Graph& graph, RegionId function, const std::string& parameter);

}  // namespace biopsy
