// The tolerance of a quantised group: nodes that round once, at their end. What they would give before that rounding
// tells a tie, where either neighbour is right, from an error.
#pragma once

#include <optional>
#include <unordered_map>

#include "exec/case.h"
#include "graph/dataflow.h"
#include "oracle/difference.h"

namespace biopsy {

/// A node that only turns real numbers into quantised ones, or back, with its parameters as operands.
bool quantizes(const Dataflow& flow, NodeId node);
bool dequantizes(const Dataflow& flow, NodeId node);

/// A case that computes the same in floats, and leaves out the rounding of its outputs.
struct UnroundedTwin {
  struct Output {
    Key source = 0;  ///< The twin's output.
    double scale = 1;
    double zero_point = 0;
  };
  Case subject;
  std::unordered_map<Key, Output> outputs;  ///< By the key of the quantised output.

  /// What the quantised outputs hold before they are rounded, in steps.
  Recording in_steps(const Arrays& results) const;
};

/// Nothing if no output has one.
std::optional<UnroundedTwin> unrounded_twin(const Case& subject);

/// One step near a tie, none elsewhere, and a tenth of the numbers to spare for kernels that approximate.
Tolerance rounding_tolerance(const Tensor& expected, const Tensor& unrounded);

}  // namespace biopsy
