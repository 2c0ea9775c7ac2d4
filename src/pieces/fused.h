// The nodes that a runtime computes in one kernel, for pieces that are timed as they run in the whole model.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "biopsy/explode.h"
#include "graph/dataflow.h"

namespace biopsy {

/// By the name of each value that a runtime still computes once it has optimised a model: the kernel that does.
using Kernels = std::unordered_map<std::string, std::string>;

struct FusedGroup {
  /// The last gives the kernel's results. A node whose result is gone is in each group that needs it.
  std::vector<NodeId> nodes;
  std::string kernel;
};

/// Of the main region. A node that is in none is computed when the model is loaded, or never.
std::vector<FusedGroup> fused_groups(const Dataflow& flow, const Kernels& kernels);

/// With no output that would keep the runtime from fusing it.
Graph cut_group(const Dataflow& flow, const std::vector<NodeId>& nodes);

/// `explode`, with a piece for each group of the main region. Without `kernels`, each node is a group.
ExplodeReport explode_fused(const ExplodeOptions& options, const Kernels& kernels);

}  // namespace biopsy
