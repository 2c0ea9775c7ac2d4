#include "oracle/rounding.h"

#include <algorithm>
#include <cmath>

#include "graph/cut.h"

namespace biopsy {
namespace {

bool only_converts(const Dataflow& flow, NodeId node, ValueId quantized) {
  const Facts& facts = flow.facts(node);
  return facts.quantized.size() == 1 && facts.quantized[0].value == quantized &&
         facts.operands[0].role == Role::kForwarded;
}

std::optional<double> lone_constant(const Graph& graph, ValueId id) {
  const std::optional<Tensor>& data = graph.values[id].data;
  return data && data->number_count() == 1 ? std::optional(data->numbers()[0]) : std::nullopt;
}

/// Where nodes do the rounding, the twin ends before them.
std::optional<UnroundedTwin> twin_before_nodes(const Case& subject, const Dataflow& flow) {
  const Graph& graph = subject.graph;
  UnroundedTwin twin;
  Selection selection = whole_region(graph, kMainRegion);
  selection.outputs->clear();
  for (const ValueId output : graph.main().outputs) {
    const NodeId node = flow.producer(output);
    if (node == kNone || !quantizes(flow, node) || !is_integer(graph.values[output].type.dtype)) continue;
    const QuantizedOperand& operand = flow.facts(node).quantized[0];
    const auto scale = lone_constant(graph, operand.scale);
    const auto zero_point = operand.zero_point == kNone ? 0 : lone_constant(graph, operand.zero_point);
    const ValueId source = graph.nodes[node].input(0);
    if (!scale || !zero_point || graph.values[source].type.dtype != DType::kFloat32) continue;
    twin.outputs[graph.values[output].key] = {graph.values[source].key, *scale, *zero_point};
    if (!std::ranges::contains(*selection.outputs, source)) selection.outputs->push_back(source);
    std::erase(selection.nodes, node);
  }
  if (twin.outputs.empty()) return std::nullopt;
  twin.subject = subject.with(cut(flow, selection));
  return twin;
}

Tensor dequantized(const Tensor& tensor, const Quantization& quantization) {
  uint64_t per_channel = 1;
  for (int64_t axis = quantization.axis + 1; axis < std::ssize(tensor.shape); ++axis) per_channel *= tensor.shape[axis];
  std::vector<double> numbers = tensor.numbers();
  for (size_t i = 0; i < numbers.size(); ++i) {
    const size_t channel = i / per_channel % quantization.scales.size();
    const int64_t zero_point = channel < quantization.zero_points.size() ? quantization.zero_points[channel] : 0;
    numbers[i] = (numbers[i] - static_cast<double>(zero_point)) * quantization.scales[channel];
  }
  return Tensor::of_numbers(DType::kFloat32, tensor.shape, numbers);
}

/// Where values carry their parameters, the twin has floats in their place.
std::optional<UnroundedTwin> twin_in_floats(const Case& subject, const Dataflow& flow) {
  UnroundedTwin twin = {.subject = {subject.graph, subject.inputs(), subject.runner}};
  Graph& graph = twin.subject.graph;
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    Value& value = graph.values[id];
    if (!value.quantization || value.quantization->scales.empty() || !is_integer(value.type.dtype)) continue;
    const Quantization quantization = *value.quantization;
    if (quantization.axis < 0 || (value.data && value.data->sparsity)) return std::nullopt;
    if (value.data) value.data = dequantized(*value.data, quantization);
    if (const auto fed = twin.subject.values.find(value.key); fed != twin.subject.values.end()) {
      fed->second.tensor = dequantized(fed->second.tensor, quantization);
    }
    // With more bits, a step is finer than a kernel's table or multiplier.
    const bool is_judged = flow.output_position(id) != kNone && bit_width(value.type.dtype) <= 8;
    if (is_judged && quantization.scales.size() == 1 && quantization.zero_points.size() == 1) {
      twin.outputs[value.key] = {value.key, quantization.scales[0], static_cast<double>(quantization.zero_points[0])};
    }
    value.type.dtype = DType::kFloat32;
    value.quantization.reset();
  }
  graph.edited = true;
  if (twin.outputs.empty()) return std::nullopt;
  return twin;
}

}  // namespace

bool quantizes(const Dataflow& flow, NodeId node) {
  return only_converts(flow, node, flow.graph().nodes[node].output(0));
}

bool dequantizes(const Dataflow& flow, NodeId node) {
  return only_converts(flow, node, flow.graph().nodes[node].input(0));
}

Recording UnroundedTwin::in_steps(const Arrays& results) const {
  Recording real;
  add_outputs(subject.graph, results, real);
  Recording steps;
  for (const auto& [key, output] : outputs) {
    const auto found = real.find(output.source);
    if (found == real.end()) continue;
    std::vector<double> numbers = found->second.tensor.numbers();
    for (double& number : numbers) number = number / output.scale + output.zero_point;
    steps[key] = {.tensor = Tensor::of_numbers(DType::kFloat64, found->second.tensor.shape, numbers)};
  }
  return steps;
}

std::optional<UnroundedTwin> unrounded_twin(const Case& subject) {
  const Dataflow flow(subject.graph);
  return twin_before_nodes(subject, flow).or_else([&] { return twin_in_floats(subject, flow); });
}

Tolerance rounding_tolerance(const Tensor& expected, const Tensor& unrounded) {
  // Correct kernels were seen further than 0.05 steps from a tie in 2% of their numbers, and wrong ones in 40%.
  constexpr double kNearTie = 0.45;
  constexpr uint64_t kSpareOneIn = 10;
  constexpr uint64_t kLeastSpare = 3;  // Of a handful of numbers, a tenth would be none.
  const Interval range = range_of(expected.dtype);
  const std::vector<double> rounded = expected.numbers();
  const std::vector<double> exact = unrounded.numbers();
  std::vector<float> noise(rounded.size());
  for (size_t i = 0; i < rounded.size(); ++i) {
    // The reference's own kernel may be off, and then the runner need not follow it.
    const double distance = std::abs(std::clamp(exact[i], range.low, range.high) - rounded[i]);
    if (distance > kNearTie) noise[i] = static_cast<float>(std::floor(distance + 1 - kNearTie));
  }
  return {.noise = std::make_shared<const std::vector<float>>(std::move(noise)),
          .spare = std::max(rounded.size() / kSpareOneIn, kLeastSpare)};
}

}  // namespace biopsy
