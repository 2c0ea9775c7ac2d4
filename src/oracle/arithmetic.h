// What a graph's types and operators say about how closely two correct runs agree.
#pragma once

#include <optional>
#include <vector>

#include "biopsy/precision.h"
#include "graph/dataflow.h"
#include "oracle/difference.h"

namespace biopsy {

/// The coarsest arithmetic in a graph.
struct Arithmetic {
  /// In rising order of coarseness.
  enum class Floats : uint8_t { kSingle, kHalf, kCoarser };
  Floats floats = Floats::kSingle;
  uint64_t quantized_nodes = 0;
  /// A kernel with quantised weights and float operands rounds those to 8 bits, each runtime in a way of its own.
  bool quantizes_on_the_fly = false;
  // These two are the question's, and not the graph's.
  Precision device;
  bool has_exact_operands = false;

  bool is_quantized() const { return quantized_nodes > 0 || quantizes_on_the_fly; }
  /// Whether operands are rounded to fewer bits than float32 has, whatever their type.
  bool rounds_operands() const { return device.is_reduced() && !has_exact_operands; }
  /// The share by which inputs and weights are perturbed to measure noise.
  double perturbation() const;
  /// The relative tolerance that goes with measured noise.
  double rtol() const;
};

Arithmetic arithmetic_of(const Dataflow& flow, NodeId node);
Arithmetic arithmetic_of(const Dataflow& flow);
Arithmetic coarser(const Arithmetic& first, const Arithmetic& second);

/// Where noise is not measured. What the user gives replaces the default, as in numpy.allclose.
Tolerance fixed_tolerance(const Arithmetic& arithmetic, std::optional<double> rtol, std::optional<double> atol);

/// The least that an output is allowed where noise is measured: the noise comes on top.
Tolerance base_tolerance(const Arithmetic& arithmetic, const Dataflow& flow, ValueId output);

/// For each value of the main region, whether a random operator feeds it. Two runs need not agree on those.
std::vector<bool> find_random_values(const Dataflow& flow);

/// The stored number that means 0, for a value that is quantised; 0 if it has one per channel.
std::optional<double> zero_point_of(const Dataflow& flow, ValueId value);

/// Whether every correct kernel gives the same steps for the same operand, at ties too.
bool quantizes_exactly(const Dataflow& flow, NodeId node);
/// The same, and no node before it could have moved that operand. `node` may be `kNone`.
bool rounds_an_input_exactly(const Dataflow& flow, NodeId node);

}  // namespace biopsy
