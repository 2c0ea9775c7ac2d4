// The part of a model that a user names, for `extract` and for drawings.
#pragma once

#include "biopsy/common.h"
#include "graph/graph.h"

namespace biopsy {

/// What the user named, by key, so that it can be found again in a view of its region.
struct Request {
  RegionId region = kMainRegion;
  std::vector<Key> from;
  std::vector<Key> to;
  std::vector<Key> nodes;
  std::optional<int> radius;  ///< Around the one node.
};

/// Refuses flags that contradict each other.
void check_part(const PartOptions& options);

Request resolve(const Graph& graph, const PartOptions& options);

/// The request's region has to be the graph's main one.
Graph cut_request(const Graph& graph, const Request& request);

}  // namespace biopsy
