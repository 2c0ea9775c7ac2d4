#include "pair/coding.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "oracle/difference.h"

namespace biopsy::conversion {
namespace {

std::optional<double> constant_number(const Graph& graph, ValueId id) {
  const std::optional<Tensor>& data = graph.values[id].data;
  if (!data || data->sparsity || data->number_count() != 1) return std::nullopt;
  return data->numbers()[0];
}

std::optional<Coding> coding_of(const Graph& graph, const QuantizedOperand& operand) {
  if (operand.value == kNone || operand.scale == kNone) return std::nullopt;
  const DType dtype = graph.values[operand.value].type.dtype;
  const std::optional<double> scale = constant_number(graph, operand.scale);
  const std::optional<double> zero_point = operand.zero_point == kNone ? 0 : constant_number(graph, operand.zero_point);
  if (!is_integer(dtype) || bit_width(dtype) > 16 || !(scale > 0) || !zero_point) return std::nullopt;
  return Coding{dtype, *scale, *zero_point, operand.scale, operand.zero_point};
}

}  // namespace

Interval Coding::range() const {
  const Interval stored = range_of(dtype);
  return {scale * (stored.low - zero_point), scale * (stored.high - zero_point)};
}

std::optional<Coding> declared_coding(const Value& value) {
  const DType dtype = value.type.dtype;
  if (value.type.kind != Type::Kind::kTensor || part_type(dtype) != dtype) return std::nullopt;
  if (is_float(dtype)) return Coding{dtype};
  const Quantization* quantization = value.quantization.get();
  if (quantization == nullptr || quantization->scales.size() != 1 || quantization->zero_points.size() != 1) {
    return std::nullopt;
  }
  return Coding{dtype, quantization->scales[0], static_cast<double>(quantization->zero_points[0])};
}

std::vector<std::optional<Coding>> find_codings(const Dataflow& flow) {
  const Graph& graph = flow.graph();
  std::vector<std::optional<Coding>> codings(graph.values.size());
  std::ranges::transform(graph.values, codings.begin(), declared_coding);
  const std::vector<NodeId>& nodes = flow.topological_order(kMainRegion);
  for (const NodeId node : nodes) {
    for (const QuantizedOperand& operand : flow.facts(node).quantized) {
      const std::optional<Coding> coding = coding_of(graph, operand);
      // Whole numbers that enter the model are the same in both models, whatever is made of them.
      if (coding && !codings[operand.value] && flow.producer(operand.value) != kNone) codings[operand.value] = coding;
    }
  }
  // Pooling and reshaping work on the stored numbers, and name no scale.
  for (const NodeId node : nodes) {
    const ValueId operand = graph.nodes[node].input(0);
    const ValueId result = graph.nodes[node].output(0);
    if (operand == kNone || result == kNone || codings[result] || !codings[operand]) continue;
    const bool is_operand_coded = codings[operand]->scale_value != kNone;
    const bool keeps_type = graph.values[result].type.dtype == codings[operand]->dtype;
    if (is_operand_coded && keeps_type && flow.facts(node).quantized.empty()) codings[result] = codings[operand];
  }
  return codings;
}

std::vector<double> read_real(const Tensor& tensor, const Coding& coding, uint64_t first, uint64_t count) {
  check_interrupt();
  if (tensor.dtype == DType::kFloat32) {
    std::vector<float> block(std::min(count, tensor.number_count() - first));
    tensor.bytes.read(first * sizeof(float), {reinterpret_cast<char*>(block.data()), block.size() * sizeof(float)});
    return {block.begin(), block.end()};
  }
  std::vector<double> numbers = tensor.numbers(first, count);
  for (double& number : numbers) number = coding.scale * (number - coding.zero_point);
  return numbers;
}

Tensor recoded(const Tensor& tensor, const Coding& from, const Coding& to) {
  if (from.dtype == to.dtype && from.scale == to.scale && from.zero_point == to.zero_point) return tensor;
  const double largest = to.is_quantized() ? HUGE_VAL : range_of(to.dtype).high;
  std::vector<Bytes> blocks;
  for (uint64_t first = 0; first < tensor.number_count(); first += kBlockOfNumbers) {
    std::vector<double> numbers = read_real(tensor, from, first, kBlockOfNumbers);
    if (to.dtype == DType::kFloat32) {
      blocks.push_back(Bytes::of(std::vector<float>(numbers.begin(), numbers.end())));
      continue;
    }
    for (double& number : numbers) {
      if (std::abs(number) > largest) number = std::copysign(HUGE_VAL, number);
      number = number / to.scale + to.zero_point;
    }
    blocks.push_back(Tensor::of_numbers(to.dtype, {std::ssize(numbers)}, numbers).bytes);
  }
  return {to.dtype, tensor.shape, Bytes::concat(blocks)};
}

Energies energies_of(const Tensor& actual, const Coding& coding, const Tensor& expected,
                     const Coding& expected_coding) {
  Energies sums;
  if (actual.shape != expected.shape || actual.number_count() != expected.number_count()) {
    sums.ruin();
    return sums;
  }
  for (uint64_t first = 0; first < expected.number_count(); first += kBlockOfNumbers) {
    const std::vector<double> got = read_real(actual, coding, first, kBlockOfNumbers);
    const std::vector<double> wanted = read_real(expected, expected_coding, first, kBlockOfNumbers);
    sums.add(got, wanted);
  }
  return sums;
}

}  // namespace biopsy::conversion
