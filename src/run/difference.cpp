#include "run/difference.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "graph/dataflow.h"
#include "graph/statistics.h"

namespace biopsy {
namespace {

using Kind = Difference::Kind;

void add_wrong(Difference& result, Kind kind) {
  result.kind = std::max(result.kind, kind);
  ++result.wrong;
}

void compare_numbers(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance, Difference& result) {
  const Statistics range = statistics(expected);
  const double peak = std::max(std::abs(range.low), std::abs(range.high));
  result.largest_expected = std::max(result.largest_expected, peak);
  const bool floating = is_float(expected.dtype);
  const double steps = is_integer(expected.dtype) && bit_width(expected.dtype) <= 16 ? tolerance.steps : 0;
  constexpr uint64_t kBlock = 1 << 15;
  for (uint64_t first = 0; first < expected.number_count(); first += kBlock) {
    check_interrupt();
    const std::vector<double> got = actual.numbers(first, kBlock);
    const std::vector<double> wanted = expected.numbers(first, kBlock);
    for (size_t i = 0; i < std::min(got.size(), wanted.size()); ++i) {
      if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
      const double error = std::abs(got[i] - wanted[i]);
      if (!std::isfinite(error)) {
        add_wrong(result, Kind::kNonFinite);
        continue;
      }
      result.largest_error = std::max(result.largest_error, error);
      const double allowed =
          floating ? tolerance.atol + tolerance.rtol * std::abs(wanted[i]) + tolerance.peak * peak : steps;
      if (error > allowed) add_wrong(result, Kind::kValues);
    }
  }
}

void compare(const Datum& actual, const Datum& expected, const Tolerance& tolerance, Difference& result) {
  const Tensor& got = actual.tensor;
  const Tensor& wanted = expected.tensor;
  if (actual.kind != expected.kind || actual.items.size() != expected.items.size() || got.dtype != wanted.dtype ||
      got.shape != wanted.shape) {
    return add_wrong(result, Kind::kShape);
  }
  for (size_t i = 0; i < actual.items.size(); ++i) compare(actual.items[i], expected.items[i], tolerance, result);
  if (expected.kind != Datum::Kind::kTensor) return;
  result.count += wanted.strings ? wanted.count() : wanted.number_count();
  if (!wanted.strings || !got.strings) return compare_numbers(got, wanted, tolerance, result);
  for (size_t i = 0; i < wanted.strings->size(); ++i) {
    if (got.strings->at(i) != (*wanted.strings)[i]) add_wrong(result, Kind::kValues);
  }
}

/// The share of the largest result that rounding in this type can amount to, over a whole network.
double rounding_share(DType dtype) {
  if (dtype == DType::kFloat16) return 1e-2;
  return is_float(dtype) && bit_width(dtype) <= 16 ? 5e-2 : 1e-4;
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
          input != kNone && (graph.values[input].quantization || flow.facts(id).operands[i].role == Role::kScale);
    }
    if (quantized && computes) ++quantized_nodes;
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

Difference difference(const Datum& actual, const Datum& expected, const Tolerance& tolerance) {
  Difference result;
  compare(actual, expected, tolerance, result);
  return result;
}

}  // namespace biopsy
