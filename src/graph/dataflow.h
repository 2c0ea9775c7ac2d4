#pragma once

#include <vector>

#include "graph/facts.h"
#include "graph/graph.h"

namespace biopsy {

/// What a value's numbers depend on.
enum class Stage : uint8_t { kConstant, kShape, kData };

/// Everything that tools derive from a graph's edges, computed once. The graph must outlive it, unchanged.
class Dataflow {
 public:
  explicit Dataflow(const Graph& graph);
  explicit Dataflow(Graph&&) = delete;

  const Graph& graph() const { return graph_; }
  const Facts& facts(NodeId node) const { return nodes_[node].facts; }
  RegionId region_of(NodeId node) const { return nodes_[node].region; }
  /// Its place in its region's list.
  int32_t position(NodeId node) const { return nodes_[node].position; }
  /// The node's operands, and the values that its regions capture at any depth.
  const std::vector<ValueId>& reads(NodeId node) const { return nodes_[node].reads; }
  /// Nodes that have to run first although no value says so: initialisers and earlier writers of its resources.
  /// Also those that it needs to mean the same: the views that it writes through, and the rest of its bracket.
  const std::vector<NodeId>& state_dependencies(NodeId node) const { return nodes_[node].state_dependencies; }

  /// kNone for a name that nothing defines.
  RegionId owner(ValueId value) const { return values_[value].owner; }
  NodeId producer(ValueId value) const { return values_[value].producer; }
  /// The nodes whose `reads` hold the value.
  const std::vector<NodeId>& readers(ValueId value) const { return values_[value].readers; }
  bool is_local(ValueId value) const { return values_[value].local; }
  /// Its place among its region's inputs, or kNone.
  int32_t input_position(ValueId value) const { return values_[value].input_position; }
  int32_t output_position(ValueId value) const { return values_[value].output_position; }
  Stage stage(ValueId value) const { return values_[value].stage; }

  /// The values that a region reads from the regions around it.
  const std::vector<ValueId>& captures(RegionId region) const { return regions_[region].captures; }
  /// The first node that runs the region, or kNone for an entry point.
  NodeId caller(RegionId region) const { return regions_[region].caller; }
  /// The main region, and every other one that no node runs, unused functions aside.
  std::vector<RegionId> entry_points() const;
  /// Depth first: every node after its producers, and as close to its first reader as that allows.
  const std::vector<NodeId>& topological_order(RegionId region) const { return regions_[region].order; }

 private:
  struct NodeInfo {
    Facts facts;
    RegionId region = kNone;
    int32_t position = 0;
    std::vector<ValueId> reads;
    std::vector<NodeId> state_dependencies;
  };
  struct ValueInfo {
    RegionId owner = kNone;
    NodeId producer = kNone;
    int32_t input_position = kNone;
    int32_t output_position = kNone;
    bool local = false;
    Stage stage = Stage::kData;
    std::vector<NodeId> readers;
  };
  struct RegionInfo {
    bool visited = false;
    bool uses_resources = false;
    NodeId caller = kNone;
    std::vector<ValueId> captures;
    std::vector<NodeId> order;
  };

  void find_definitions(RegionId region);
  void find_reads(RegionId region, int depth);
  std::vector<NodeId> initialisers_for(RegionId region) const;
  void find_state_dependencies(RegionId region);
  void find_views_written_through(NodeId node);
  void join_brackets(RegionId region);
  void sort(RegionId region);
  void find_stages(RegionId region, std::vector<bool>& done);

  const Graph& graph_;
  std::vector<NodeInfo> nodes_;
  std::vector<ValueInfo> values_;
  std::vector<RegionInfo> regions_;
};

}  // namespace biopsy
