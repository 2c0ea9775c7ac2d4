#include "oracle/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "exec/precision.h"

namespace biopsy {
namespace {

using Floats = Arithmetic::Floats;

struct Allowance {
  double perturbation;
  double rtol;
  double peak;  // The share of the largest result that rounding can amount to, over a whole network.
};

/// A perturbation of one ulp misses decisions that flip. With these, working models use a third of the tolerance at
/// most.
Allowance allowance_of(Floats floats) {
  switch (floats) {
    case Floats::kSingle: return {0x1p-17, 1e-3, 1e-4};
    case Floats::kHalf: return {0x1p-10, 4e-3, 1e-2};
    case Floats::kCoarser: return {0x1p-7, 3e-2, 5e-2};
  }
  std::unreachable();
}

/// The distance from 1 to the next number that the device holds.
double spacing_of(const Precision& device) { return std::ldexp(1.0, -device.bits); }

Allowance allowance_of(const Arithmetic& arithmetic) {
  constexpr int kHalfBits = 10;
  const Floats of_device = arithmetic.device.bits >= kHalfBits ? Floats::kHalf : Floats::kCoarser;
  if (arithmetic.rounds_operands()) return allowance_of(std::max(arithmetic.floats, of_device));
  Allowance allowance = allowance_of(arithmetic.floats);
  if (!arithmetic.device.is_reduced()) return allowance;
  // Only the result is rounded, and what a kernel of several steps holds in between. The slight perturbation finds
  // where the latter is amplified. In bfloat16 all this comes to about 2%, where ordinary noise would allow 8%.
  allowance.rtol = std::max(allowance.rtol, spacing_of(arithmetic.device));
  allowance.perturbation = std::max(allowance.perturbation, spacing_of(arithmetic.device) / 8);
  return allowance;
}

Floats floats_of(DType dtype) {
  if (dtype == DType::kFloat16) return Floats::kHalf;
  return is_float(dtype) && bit_width(dtype) <= 16 ? Floats::kCoarser : Floats::kSingle;
}

/// A runtime may fuse the node that unpacks quantised weights into their reader, and then compute in integers.
bool is_unpacked_weight(const Dataflow& flow, ValueId value) {
  const NodeId producer = flow.producer(value);
  return producer != kNone && flow.stage(value) == Stage::kConstant && !flow.facts(producer).quantized.empty();
}

bool quantizes_on_the_fly(const Graph& graph, const Node& node) {
  const auto is_quantized_weight = [&](ValueId id) {
    return id != kNone && graph.values[id].data && graph.values[id].quantization &&
           is_integer(graph.values[id].type.dtype);
  };
  const auto is_float_operand = [&](ValueId id) {
    return id != kNone && !graph.values[id].data && is_float(graph.values[id].type.dtype);
  };
  return std::ranges::any_of(node.inputs, is_quantized_weight) && std::ranges::any_of(node.inputs, is_float_operand);
}

}  // namespace

double Arithmetic::perturbation() const { return allowance_of(*this).perturbation; }

double Arithmetic::rtol() const { return allowance_of(*this).rtol; }

bool quantizes_exactly(const Dataflow& flow, NodeId node) {
  const Facts& facts = flow.facts(node);
  return facts.exact && facts.quantized.size() == 1 && facts.operands[0].role == Role::kForwarded &&
         facts.quantized[0].value == flow.graph().nodes[node].output(0);
}

bool rounds_an_input_exactly(const Dataflow& flow, NodeId node) {
  return node != kNone && quantizes_exactly(flow, node) && flow.region_of(node) == kMainRegion &&
         flow.producer(flow.graph().nodes[node].input(0)) == kNone;
}

Arithmetic arithmetic_of(const Dataflow& flow, NodeId node) {
  const Graph& graph = flow.graph();
  const std::vector<ValueId>& inputs = graph.nodes[node].inputs;
  Arithmetic result = {.quantizes_on_the_fly =
                           flow.facts(node).rounds_operands || quantizes_on_the_fly(graph, graph.nodes[node])};
  bool quantized = false;
  bool computes = false;
  for (const ValueId output : graph.nodes[node].outputs) {
    if (output == kNone || flow.stage(output) != Stage::kData) continue;
    computes = true;
    quantized |= graph.values[output].quantization != nullptr;
    result.floats = std::max(result.floats, floats_of(graph.values[output].type.dtype));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == kNone) continue;
    const bool is_scale = flow.facts(node).operands[i].role == Role::kScale;
    quantized |= graph.values[inputs[i]].quantization || is_scale || is_unpacked_weight(flow, inputs[i]);
  }
  result.quantized_nodes = quantized && computes && !rounds_an_input_exactly(flow, node) ? 1 : 0;
  return result;
}

Arithmetic arithmetic_of(const Dataflow& flow) {
  Arithmetic result;
  uint64_t quantized_nodes = 0;
  for (const Region& region : flow.graph().regions) {
    for (const NodeId id : region.nodes) {
      const Arithmetic own = arithmetic_of(flow, id);
      result = coarser(result, own);
      quantized_nodes += own.quantized_nodes;
    }
  }
  result.quantized_nodes = quantized_nodes;
  return result;
}

Arithmetic coarser(const Arithmetic& first, const Arithmetic& second) {
  return {std::max(first.floats, second.floats), std::max(first.quantized_nodes, second.quantized_nodes),
          first.quantizes_on_the_fly || second.quantizes_on_the_fly};
}

Tolerance fixed_tolerance(const Arithmetic& arithmetic, std::optional<double> rtol, std::optional<double> atol) {
  constexpr double kOnTheFlyPeak = 5e-2;  // Correct kernels of that kind were seen to differ by 2.4%.
  constexpr double kStepsToPeak = 128;
  Tolerance tolerance = {.rtol = rtol.value_or(1e-3), .atol = atol.value_or(1e-5)};
  // Correct kernels may round each result the other way, and such errors add up like a random walk.
  const double steps = std::round(2 * std::sqrt(static_cast<double>(arithmetic.quantized_nodes)));
  tolerance.steps = arithmetic.quantized_nodes > 0 ? atol.value_or(steps) : 0;
  if (rtol || atol) return tolerance;
  tolerance.peak = std::max(allowance_of(arithmetic).peak, steps / kStepsToPeak);
  if (arithmetic.quantizes_on_the_fly) tolerance.peak = std::max(tolerance.peak, kOnTheFlyPeak);
  return tolerance;
}

Tolerance base_tolerance(const Arithmetic& arithmetic, const Dataflow& flow, ValueId output) {
  constexpr double kCurveError = 1e-6;  // Without it, correct Sigmoid kernels fail far out on the negative side.
  constexpr double kLeastHalves = 0x1p-23;
  // A kernel may flush denormal numbers to zero, and a sum may lose so many of them.
  constexpr double kFlushedTerms = 0x1p16;
  Tolerance tolerance = {.rtol = arithmetic.rtol(), .atol = kFlushedTerms * std::numeric_limits<float>::min()};
  if (arithmetic.floats == Floats::kHalf) tolerance.atol = kLeastHalves;
  const NodeId producer = flow.producer(output);
  if (producer != kNone && flow.facts(producer).approximates) tolerance.atol = kCurveError;
  if (producer != kNone) tolerance.atol = std::max(tolerance.atol, flow.facts(producer).sum_error);
  if (arithmetic.device.has_float16_range) tolerance.atol = kLeastNormalFloat16;
  if (arithmetic.has_exact_operands) tolerance.peak = spacing_of(arithmetic.device) / 2;
  return tolerance;
}

std::vector<bool> find_random_values(const Dataflow& flow) {
  const Graph& graph = flow.graph();
  std::vector<bool> draws(graph.nodes.size());
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (!flow.facts(id).random) continue;
    for (NodeId outer = id; outer != kNone && !draws[outer]; outer = flow.caller(flow.region_of(outer))) {
      draws[outer] = true;
    }
  }
  std::vector<bool> is_random(graph.values.size());
  for (const NodeId id : flow.topological_order(kMainRegion)) {
    if (!draws[id] && std::ranges::none_of(flow.reads(id), [&](ValueId value) { return is_random[value]; })) continue;
    for (const ValueId value : graph.nodes[id].outputs) {
      if (value != kNone) is_random[value] = true;
    }
  }
  return is_random;
}

std::optional<double> zero_point_of(const Dataflow& flow, ValueId value) {
  const Graph& graph = flow.graph();
  if (const auto& quantization = graph.values[value].quantization) {
    return quantization->zero_points.size() == 1 ? static_cast<double>(quantization->zero_points[0]) : 0;
  }
  std::vector<NodeId> users = flow.readers(value);
  if (flow.producer(value) != kNone) users.push_back(flow.producer(value));
  for (const NodeId node : users) {
    for (const QuantizedOperand& operand : flow.facts(node).quantized) {
      if (operand.value != value) continue;
      if (operand.zero_point == kNone) return 0;
      const std::optional<Tensor>& data = graph.values[operand.zero_point].data;
      return data && data->number_count() == 1 ? data->numbers()[0] : 0;
    }
  }
  return std::nullopt;
}

}  // namespace biopsy
