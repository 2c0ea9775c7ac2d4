#include "run/difference.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "graph/dataflow.h"

namespace biopsy {
namespace {

using Kind = Difference::Kind;

void add_wrong(Difference& result, Kind kind) {
  result.kind = std::max(result.kind, kind);
  ++result.wrong;
}

constexpr uint64_t kBlock = 1 << 15;

/// Locating an error reads every value of a model several times, so the usual type skips the general decoder.
std::vector<double> read_block(const Tensor& tensor, uint64_t first) {
  check_interrupt();
  if (tensor.dtype != DType::kFloat32) return tensor.numbers(first, kBlock);
  std::vector<float> block(std::min(kBlock, tensor.number_count() - first));
  tensor.bytes.read(first * sizeof(float), {reinterpret_cast<char*>(block.data()), block.size() * sizeof(float)});
  return {block.data(), block.data() + block.size()};
}

double largest_finite(const Tensor& tensor) {
  double peak = 0;
  for (uint64_t first = 0; first < tensor.number_count(); first += kBlock) {
    for (const double number : read_block(tensor, first)) {
      if (std::abs(number) > peak && std::isfinite(number)) peak = std::abs(number);
    }
  }
  return peak;
}

void compare_non_finite(double got, double wanted, Difference& result) {
  const auto tally = [](double number, Difference::Side& side) {
    side.nans += std::isnan(number) ? 1 : 0;
    side.infinities += std::isinf(number) ? 1 : 0;
  };
  tally(got, result.actual);
  tally(wanted, result.expected);
  if (got != wanted && !(std::isnan(got) && std::isnan(wanted))) add_wrong(result, Kind::kNonFinite);
}

void compare_finite(double got, double wanted, double allowed, Difference& result) {
  result.actual.energy += got * got;
  result.expected.energy += wanted * wanted;
  if (got == wanted) return;
  const double error = std::abs(got - wanted);
  result.error_energy += error * error;
  result.largest_error = std::max(result.largest_error, error);
  if (wanted != 0) result.largest_relative = std::max(result.largest_relative, error / std::abs(wanted));
  result.tolerance_used = std::max(result.tolerance_used, error / allowed);
  if (error > allowed) add_wrong(result, Kind::kValues);
}

void compare_numbers(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance, double zero_point,
                     Difference& result) {
  const double peak = largest_finite(expected);
  result.largest_expected = std::max(result.largest_expected, peak);
  const bool floating = is_float(expected.dtype);
  const double steps = is_integer(expected.dtype) && bit_width(expected.dtype) <= 16 ? tolerance.steps : 0;
  const double fixed = floating ? tolerance.atol + tolerance.peak * peak : steps;
  const double rtol = floating ? tolerance.rtol : 0;
  const uint64_t count = std::min(actual.number_count(), expected.number_count());
  for (uint64_t first = 0; first < count; first += kBlock) {
    const std::vector<double> got = read_block(actual, first);
    const std::vector<double> wanted = read_block(expected, first);
    for (size_t i = 0, end = std::min(got.size(), wanted.size()); i < end; ++i) {
      const double a = got[i] - zero_point;
      const double b = wanted[i] - zero_point;
      if (std::isfinite(a) && std::isfinite(b)) {
        compare_finite(a, b, fixed + rtol * std::abs(b), result);
      } else {
        compare_non_finite(a, b, result);
      }
    }
  }
}

void compare(const Datum& actual, const Datum& expected, const Tolerance& tolerance, double zero_point,
             Difference& result) {
  const Tensor& got = actual.tensor;
  const Tensor& wanted = expected.tensor;
  if (actual.kind != expected.kind || actual.items.size() != expected.items.size() || got.dtype != wanted.dtype ||
      got.shape != wanted.shape) {
    return add_wrong(result, Kind::kShape);
  }
  for (size_t i = 0; i < actual.items.size(); ++i) {
    compare(actual.items[i], expected.items[i], tolerance, zero_point, result);
  }
  if (expected.kind != Datum::Kind::kTensor) return;
  result.count += wanted.strings ? wanted.count() : wanted.number_count();
  if (!wanted.strings || !got.strings) return compare_numbers(got, wanted, tolerance, zero_point, result);
  for (size_t i = 0; i < wanted.strings->size(); ++i) {
    if (got.strings->at(i) != (*wanted.strings)[i]) add_wrong(result, Kind::kValues);
  }
}

/// A runtime may fuse the node that unpacks quantised weights into their reader, and then compute in integers.
bool is_unpacked_weight(const Dataflow& flow, ValueId value) {
  const NodeId producer = flow.producer(value);
  return producer != kNone && flow.stage(value) == Stage::kConstant && !flow.facts(producer).quantized.empty();
}

/// A kernel with quantised weights and float operands rounds those to 8 bits, each runtime in a way of its own.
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

/// Correct kernels of that kind were seen to differ by 2.4% of the largest result.
constexpr double kOnTheFlyShare = 5e-2;

/// The share of the largest result that rounding in this type can amount to, over a whole network.
double rounding_share(DType dtype) {
  if (dtype == DType::kFloat16) return 1e-2;
  return is_float(dtype) && bit_width(dtype) <= 16 ? 5e-2 : kFloat32Peak;
}

}  // namespace

Tolerance choose_tolerance(const Graph& graph, std::optional<double> rtol, std::optional<double> atol) {
  const Dataflow flow(graph);
  Tolerance tolerance = {.rtol = 1e-3, .atol = 1e-5, .peak = rounding_share(DType::kFloat32)};
  double quantized_nodes = 0;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    bool quantized = false;
    bool computes = false;
    for (const ValueId output : graph.nodes[id].outputs) {
      if (output == kNone || flow.stage(output) != Stage::kData) continue;
      computes = true;
      quantized |= graph.values[output].quantization != nullptr;
      tolerance.peak = std::max(tolerance.peak, rounding_share(graph.values[output].type.dtype));
    }
    for (size_t i = 0; i < graph.nodes[id].inputs.size(); ++i) {
      const ValueId input = graph.nodes[id].inputs[i];
      quantized |=
          input != kNone && (graph.values[input].quantization || flow.facts(id).operands[i].role == Role::kScale ||
                             is_unpacked_weight(flow, input));
    }
    if (quantized && computes) ++quantized_nodes;
    if (quantizes_on_the_fly(graph, graph.nodes[id])) tolerance.peak = std::max(tolerance.peak, kOnTheFlyShare);
  }
  // Correct kernels may round each result the other way, and such errors add up like a random walk.
  tolerance.steps = std::round(2 * std::sqrt(quantized_nodes));
  constexpr double kStepsToPeak = 128;
  tolerance.peak = std::max(tolerance.peak, tolerance.steps / kStepsToPeak);
  if (!rtol && !atol) return tolerance;
  return {.rtol = rtol.value_or(tolerance.rtol),
          .atol = atol.value_or(tolerance.atol),
          .steps = quantized_nodes > 0 ? atol.value_or(tolerance.steps) : 0};
}

Difference difference(const Datum& actual, const Datum& expected, const Tolerance& tolerance, double zero_point) {
  Difference result;
  compare(actual, expected, tolerance, zero_point, result);
  if (result.wrong > 0 && (result.kind != Kind::kValues || result.tolerance_used <= 1)) {
    result.tolerance_used = std::numeric_limits<double>::infinity();
  }
  return result;
}

}  // namespace biopsy
