#include "measure/deviation.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace biopsy {
namespace {

std::string type_text(const Datum& datum) {
  return datum.kind == Datum::Kind::kNone ? "nothing" : to_string(datum.type());
}

double cosine_of(const Difference& found) {
  if (found.error_energy == 0) return 1;
  const double norms = std::sqrt(found.actual.energy) * std::sqrt(found.expected.energy);
  const double dot = (found.actual.energy + found.expected.energy - found.error_energy) / 2;
  return norms > 0 ? std::clamp(dot / norms, -1.0, 1.0) : 0;
}

}  // namespace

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

Deviation deviation(const Datum& actual, const Datum& expected, const Tolerance& tolerance,
                    std::optional<double> zero_point) {
  if (!is_integer(expected.tensor.dtype)) zero_point.reset();
  const Difference found = difference(actual, expected, tolerance, zero_point.value_or(0));
  Deviation result = {.type = type_text(actual),
                      .reference_type = type_text(expected),
                      .in_steps = zero_point.has_value(),
                      .count = found.count,
                      .wrong = found.wrong,
                      .max_absolute = found.largest_error,
                      .max_relative = found.largest_relative,
                      .tolerance_used = found.tolerance_used,
                      .sqnr_db = found.error_energy > 0 ? 10 * std::log10(found.expected.energy / found.error_energy)
                                                        : std::numeric_limits<double>::infinity(),
                      .cosine = cosine_of(found),
                      .nans = found.actual.nans,
                      .infinities = found.actual.infinities,
                      .reference_nans = found.expected.nans,
                      .reference_infinities = found.expected.infinities};
  // Zeros would read as agreement.
  if (found.kind == Difference::Kind::kShape || (found.wrong > 0 && found.largest_error == 0)) {
    result.max_absolute = result.max_relative = result.sqnr_db = result.cosine =
        std::numeric_limits<double>::quiet_NaN();
  }
  return result;
}

std::optional<Deviation> worst_deviation(const Dataflow& flow, const std::vector<ValueId>& values,
                                         const Recording& actual, const Recording& expected,
                                         const Tolerance& tolerance) {
  std::optional<Deviation> worst;
  for (const ValueId value : values) {
    const Key key = flow.graph().values[value].key;
    if (!actual.contains(key) || !expected.contains(key)) continue;
    Deviation found = deviation(actual.at(key), expected.at(key), tolerance, zero_point_of(flow, value));
    if (!worst || found.tolerance_used > worst->tolerance_used) worst = std::move(found);
  }
  return worst;
}

Recording outputs_by_key(const Graph& graph, const Arrays& outputs) {
  Recording values;
  for (const ValueId id : graph.main().outputs) values[graph.values[id].key] = {.kind = Datum::Kind::kNone};
  add_outputs(graph, outputs, values);
  return values;
}

}  // namespace biopsy
