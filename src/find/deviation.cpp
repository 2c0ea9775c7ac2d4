#include "find/deviation.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace biopsy {
namespace {

std::string type_text(const Datum& datum) {
  return datum.kind == Datum::Kind::kNone ? "nothing" : to_string(datum.type());
}

}  // namespace

Deviation deviation_of(const ComparedOutput& output) {
  const Difference& found = output.difference;
  Deviation result = {.type = type_text(output.actual),
                      .reference_type = type_text(output.expected),
                      .in_steps = output.zero_point.has_value(),
                      .count = found.count,
                      .wrong = found.wrong,
                      .max_absolute = found.largest_error,
                      .max_relative = found.largest_relative,
                      .tolerance_used = found.tolerance_used,
                      .sqnr_db = found.energies.sqnr_db(),
                      .cosine = found.energies.cosine(),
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

std::optional<Deviation> worst_deviation(const std::vector<ComparedOutput>& outputs) {
  if (outputs.empty()) return std::nullopt;
  const auto used = [](const ComparedOutput& output) { return output.difference.tolerance_used; };
  return deviation_of(*std::ranges::max_element(outputs, {}, used));
}

std::optional<Deviation> worst_deviation(const Dataflow& flow, const std::vector<ValueId>& values,
                                         const Recording& actual, const Recording& expected,
                                         const Tolerance& tolerance) {
  std::vector<ComparedOutput> outputs;
  for (const ValueId value : values) {
    const Key key = flow.graph().values[value].key;
    if (!actual.contains(key) || !expected.contains(key)) continue;
    ComparedOutput output = {.actual = actual.at(key), .expected = expected.at(key)};
    if (is_integer(output.expected.tensor.dtype)) output.zero_point = zero_point_of(flow, value);
    output.difference = difference(output.actual, output.expected, tolerance, output.zero_point.value_or(0));
    outputs.push_back(std::move(output));
  }
  return worst_deviation(outputs);
}

}  // namespace biopsy
