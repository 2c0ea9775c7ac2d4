// Generated truth values that are all alike would leave one side of every selection untried.
#pragma once

#include "graph/dataflow.h"

namespace biopsy {

class TruthValues {
 public:
  explicit TruthValues(const Dataflow& flow);

  /// Whether it is boolean, or holds integers of which the model only asks whether they are 0.
  bool holds_them(ValueId input) const;
  /// Whether it says which positions count, as an attention mask does. A model may rightly give NaN if none does.
  bool is_mask(ValueId input) const;

 private:
  bool treats_as_mask(NodeId node, size_t operand) const;
  bool holds_mask_fill(NodeId node, int depth) const;

  const Dataflow& flow_;
  const Graph& graph_;
  std::vector<std::vector<ValueId>> copies_;  ///< Of each value, across the borders of regions.
};

/// Changes the first of these zeros and ones if all are alike. One element stays as it is.
Tensor with_both_values(Tensor tensor);

}  // namespace biopsy
