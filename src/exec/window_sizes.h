// A model that is run a window at a time needs no more memory and scratch space than one window does.
#pragma once

#include <span>

#include "exec/case.h"
#include "graph/dataflow.h"

namespace biopsy {

/// For a model that biopsy puts together. Past this, the time that onnxruntime takes to load grows with the square.
constexpr size_t kMostNodesAtOnce = 2000;

/// Of the weights that the node reads, directly or through one that prepares them.
uint64_t weight_bytes(const Dataflow& flow, NodeId node);

/// Tells how many nodes fit in the next window. The size of a result may be known only once it has been computed, so it
/// is estimated from the types and the operands, and corrected by what the last window gave.
class WindowSizes {
 public:
  /// Unless `counts_results`, results do not fill a window.
  WindowSizes(const Dataflow& flow, bool counts_results) : flow_(flow), counts_results_(counts_results) {}

  /// At least one of the `nodes` that are still to run. `known` has what they read from those before.
  size_t next(std::span<const NodeId> nodes, const Recording& known);
  void correct(const Arrays& results);

  /// Of a node's results, for nodes in running order.
  uint64_t estimate(NodeId node, const Recording& known);

 private:
  void learn_symbols(const Value& value, const Shape& shape);

  const Dataflow& flow_;
  bool counts_results_;
  std::unordered_map<std::string, int64_t> symbols_;
  std::unordered_map<ValueId, uint64_t> estimates_;  // For the window at hand.
  double estimated_ = 0;
  double correction_ = 1;
};

}  // namespace biopsy
