#include "oracle/outputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "exec/precision.h"
#include "oracle/conformity.h"
#include "oracle/noise.h"
#include "oracle/operands.h"
#include "oracle/rounding.h"

namespace biopsy {
namespace {

using Rounding = Closeness::Rounding;

constexpr std::string_view kMismatch = "mismatch of ";

Recording by_key(const Graph& graph, const Arrays& outputs) {
  Recording values;
  add_outputs(graph, outputs, values);
  return values;
}

Datum datum_or_none(const Recording& values, Key key) {
  const auto found = values.find(key);
  return found != values.end() ? found->second : Datum{.kind = Datum::Kind::kNone};
}

void measure(ComparedOutput& output, Tolerance tolerance, double margin) {
  output.tolerance = std::move(tolerance);
  output.tolerance.margin = margin;
  output.difference = difference(output.actual, output.expected, output.tolerance, output.zero_point.value_or(0));
}

bool rounds_once(const Closeness& closeness, DType dtype) {
  return closeness.rounding == Rounding::kOnceAtTheEnd && is_integer(dtype);
}

/// What needs no further run to be known. For a group that is equality.
Tolerance first_tolerance(const Dataflow& flow, ValueId output, const Arithmetic& arithmetic,
                          const Closeness& closeness) {
  if (rounds_once(closeness, flow.graph().values[output].type.dtype)) return {};
  if (!measures_noise(arithmetic, closeness)) return fixed_tolerance(arithmetic, closeness.rtol, closeness.atol);
  Tolerance tolerance = base_tolerance(arithmetic, flow, output);
  tolerance.rtol = std::max(tolerance.rtol, closeness.rtol.value_or(0));
  tolerance.atol = std::max(tolerance.atol, closeness.atol.value_or(0));
  return tolerance;
}

/// What it does to values between nodes cannot be measured from outside, so only a single node is held to its numbers.
void allow_for_quantization(const Dataflow& flow, const ComparedOutput& output, Tolerance& tolerance) {
  constexpr double kStepsOfResult = 0x1p-6;
  tolerance.peak = std::max(tolerance.peak, kStepsOfResult);
  const NodeId node = flow.producer(output.value);
  const auto is_computed = [&](ValueId id) { return flow.producer(id) != kNone && flow.stage(id) == Stage::kData; };
  if (node == kNone || (std::ranges::none_of(flow.reads(node), is_computed) && flow.facts(node).bindings.empty()))
    return;
  uint64_t count = 0;
  for_each_tensor(output.expected,
                  [&](const Tensor& tensor) { count += std::max(tensor.count(), tensor.number_count()); });
  tolerance.noise = std::make_shared<const std::vector<float>>(count, HUGE_VALF);
}

std::vector<ComparedOutput> first_comparison(const Question& question, const Dataflow& flow, const Evidence& evidence,
                                             const Recording& expected, std::vector<Key>& left_open) {
  const Graph& graph = flow.graph();
  const Closeness closeness = closeness_of(question);
  const Arithmetic arithmetic = arithmetic_for(question, flow);
  const Recording got = conformed(graph, evidence.actual.outputs, expected, question.subject.runner.leeway());
  const std::vector<std::string> names = port_names(graph, graph.main().outputs, "output");
  std::vector<ComparedOutput> outputs;
  for (size_t i = 0; i < names.size(); ++i) {
    const ValueId id = graph.main().outputs[i];
    const Key key = graph.values[id].key;
    if ((evidence.is_partial && !got.contains(key)) || (!question.reference() && !expected.contains(key))) continue;
    const bool reference_abstains = question.reference() && question.reference()->side.may_abstain();
    if ((reference_abstains && !expected.contains(key)) ||
        (question.subject.runner.may_abstain() && !got.contains(key))) {
      left_open.push_back(key);
      continue;
    }
    ComparedOutput& output = outputs.emplace_back(names[i], id, datum_or_none(got, key), datum_or_none(expected, key));
    if (is_integer(output.expected.tensor.dtype)) output.zero_point = zero_point_of(flow, id);
    Tolerance tolerance = first_tolerance(flow, id, arithmetic, closeness);
    if (output.zero_point && arithmetic.device.is_reduced() && !closeness.atol) {
      // A device may count the steps in its own floats.
      tolerance.steps += std::ceil(std::ldexp(1.0, bit_width(output.expected.tensor.dtype) - arithmetic.device.bits));
    }
    if (arithmetic.device.quantizes && !closeness.is_given()) allow_for_quantization(flow, output, tolerance);
    measure(output, std::move(tolerance), question.sought.margin);
  }
  return outputs;
}

bool is_wrong(const ComparedOutput& output) { return output.difference.wrong > 0; }

bool has_new_non_finite(const Difference& found) {
  return found.actual.nans > found.expected.nans || found.actual.infinities > found.expected.infinities;
}

std::optional<Need> allow_for_noise(const Graph& graph, const Evidence& evidence, const Arithmetic& arithmetic,
                                    const Tolerance& fallback, ComparedOutput& output) {
  std::vector<Datum> runs;
  for (const Outcome& run : evidence.perturbed) {
    // A witness may abstain on the perturbed numbers alone.
    const Recording values = by_key(graph, run.outputs);
    const Key key = graph.values[output.value].key;
    if (!run.failure && values.contains(key)) runs.push_back(values.at(key));
  }
  const bool is_complete = evidence.perturbed.size() >= runs_for_noise(arithmetic);
  const double largest = arithmetic.device.has_float16_range ? kLargestFloat16 : HUGE_VAL;
  if (!runs.empty())
    measure(output, with_noise(output.tolerance, output.expected, runs, largest), output.tolerance.margin);
  if (runs.empty() && is_complete) measure(output, fallback, output.tolerance.margin);
  return is_wrong(output) && !is_complete ? std::optional(Need::kPerturbedRuns) : std::nullopt;
}

/// A NaN that goes away with the operands in the device's range is the model's doing.
std::optional<Need> allow_for_range(const Graph& graph, const Evidence& evidence, ComparedOutput& output) {
  if (!evidence.in_range) return Need::kRunInRange;
  const Datum tamed = datum_or_none(by_key(graph, evidence.in_range->outputs), graph.values[output.value].key);
  if (tamed.kind != Datum::Kind::kTensor || !have_one_shape(tamed, output.expected)) return std::nullopt;
  if (has_new_non_finite(difference(tamed, output.expected, {}))) return std::nullopt;
  const std::vector<double> numbers = output.actual.tensor.numbers();
  Tolerance tolerance = output.tolerance;
  std::vector<float> noise = tolerance.noise ? *tolerance.noise : std::vector<float>(numbers.size());
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (!std::isfinite(numbers[i])) noise[i] = HUGE_VALF;
  }
  tolerance.noise = std::make_shared<const std::vector<float>>(std::move(noise));
  measure(output, std::move(tolerance), output.tolerance.margin);
  return std::nullopt;
}

std::optional<Need> allow_for_rounding(Key key, const Evidence& evidence, const Tolerance& fallback,
                                       ComparedOutput& output) {
  if (!evidence.unrounded) return Need::kUnrounded;
  const Tensor unrounded = datum_or_none(*evidence.unrounded, key).tensor;
  const bool has_twin = evidence.unrounded->contains(key) && unrounded.shape == output.expected.tensor.shape;
  measure(output, has_twin ? rounding_tolerance(output.expected.tensor, unrounded) : fallback, 1);
  return std::nullopt;
}

std::string element_text(const Tensor& tensor, uint64_t position) {
  if (tensor.strings) return quote(tensor.strings->at(position));
  return preview(Tensor::of_bits(tensor.dtype, {}, tensor.bits(position, 1)), 1);
}

void describe_mismatch(const ComparedOutput& output, std::vector<std::string>& lines) {
  const Difference& found = output.difference;
  const std::string name = printable(output.name);
  const std::string type = to_string(output.expected.type());
  if (found.kind == Difference::Kind::kShape) {
    lines.push_back(fmt::format("Output {}: expected {}, got {}.", name, type, to_string(output.actual.type())));
    return;
  }
  constexpr size_t kShown = 6;
  const Tensor& expected = output.expected.tensor;
  const Tensor& actual = output.actual.tensor;
  const std::string size = found.largest_excess > 0 ? fmt::format(", by up to {:.4g}", found.largest_error) : "";
  lines.push_back(fmt::format("Output {}, {} on both sides: {} of {} values differ{}.", name, type, found.wrong,
                              found.count, size));
  if (output.expected.kind != Datum::Kind::kTensor) return;
  lines.back() += fmt::format(" Expected {}, got {}.", preview(expected, kShown), preview(actual, kShown));
  if (expected.shape.empty() || part_type(expected.dtype) != expected.dtype) return;
  for (const uint64_t position : found.first_wrong) {
    lines.push_back(fmt::format("At {}: expected {}, got {}.", to_string(index_of(expected.shape, position)),
                                element_text(expected, position), element_text(actual, position)));
  }
}

double relative_error_of(const ComparedOutput& output) {
  constexpr double kNegligible = 1e-6;  // Where the result is 0, any error would be too much.
  const Difference& found = output.difference;
  if (!is_float(output.expected.tensor.dtype)) return 0;
  if (has_new_non_finite(found)) return 1;
  if (found.largest_error < kNegligible) return 0;
  return std::sqrt(std::min(found.energies.noise_ratio(), 1.0));
}

void conclude(const Graph& graph, const std::vector<bool>& is_random, Judgement& result) {
  Difference::Kind worst = Difference::Kind::kNone;
  for (const ComparedOutput& output : result.outputs) {
    const Key key = graph.values[output.value].key;
    if (output.tolerance.is_unstable || (is_random[output.value] && is_wrong(output))) {
      result.unjudged.push_back(key);
      continue;
    }
    result.tolerance_used = std::max(result.tolerance_used, output.difference.tolerance_used);
    result.relative_error = std::max(result.relative_error, relative_error_of(output));
    if (output.difference.signed_zeros > 0) result.signed_zeros.push_back(key);
    if (!is_wrong(output)) continue;
    worst = std::max(worst, output.difference.kind);
    result.wrong_values.push_back(key);
    describe_mismatch(output, result.details);
  }
  if (worst == Difference::Kind::kNone) return;
  result.failure = {.kind = Failure::Kind::kMismatch};
  result.signature = mismatch_signature(worst);
}

}  // namespace

std::optional<Need> compare_outputs(const Question& question, const Evidence& evidence, Judgement& result) {
  const Graph& graph = question.subject.graph;
  const Dataflow flow(graph);
  const Closeness closeness = closeness_of(question);
  const Arithmetic arithmetic = arithmetic_for(question, flow);
  const Tolerance fallback = fixed_tolerance(arithmetic, closeness.rtol, closeness.atol);
  const std::vector<bool> is_random = find_random_values(flow);
  if (const auto* given = std::get_if<ExpectedOutputs>(&question.oracle)) result.expected = given->outputs;
  result.outputs = first_comparison(question, flow, evidence, by_key(graph, result.expected), result.unjudged);

  const bool perturbs =
      question.reference() && measures_noise(arithmetic, closeness) && closeness.rounding != Rounding::kIgnored;
  for (ComparedOutput& output : result.outputs) {
    const bool is_exact = !arithmetic.rounds_operands() && rounds_an_input_exactly(flow, flow.producer(output.value));
    if (is_random[output.value] || is_exact || output.tolerance.noise) continue;
    std::optional<Need> need;
    if (rounds_once(closeness, output.expected.tensor.dtype)) {
      if (is_wrong(output)) need = allow_for_rounding(graph.values[output.value].key, evidence, fallback, output);
    } else if (perturbs && (is_wrong(output) || !evidence.perturbed.empty())) {
      need = allow_for_noise(graph, evidence, arithmetic, fallback, output);
    }
    const bool may_be_range = arithmetic.rounds_operands() && !closeness.is_given() && question.reference() != nullptr;
    if (!need && may_be_range && output.difference.kind == Difference::Kind::kNonFinite) {
      need = allow_for_range(graph, evidence, output);
    }
    if (need) return need;
  }
  conclude(graph, is_random, result);
  return std::nullopt;
}

bool agrees_with_recording(const Question& question, const Evidence& evidence, Judgement& result) {
  const Case& subject = question.subject;
  const Reference* reference = question.reference();
  if (reference == nullptr || subject.stale || subject.recorded_by != reference->side.identity()) return false;
  std::vector<Key> left_open;
  std::vector<ComparedOutput> outputs =
      first_comparison(question, Dataflow(subject.graph), evidence, subject.values, left_open);
  if (!left_open.empty() || std::ranges::any_of(outputs, is_wrong)) return false;
  result.reference_ran = true;
  result.expected = output_arrays(subject.graph, subject.values);
  result.outputs = std::move(outputs);
  conclude(subject.graph, std::vector<bool>(subject.graph.values.size()), result);
  return true;
}

bool agrees_as_well(const Judgement& passed, const Arrays& expected) {
  return !passed.outputs.empty() && std::ranges::all_of(passed.outputs, [&](ComparedOutput output) {
    const auto found = std::ranges::find(expected, output.name, &NamedDatum::name);
    if (found == expected.end() || !have_one_shape(found->datum, output.expected)) return false;
    output.expected = found->datum;
    measure(output, output.tolerance, output.tolerance.margin);
    return !is_wrong(output);
  });
}

Closeness closeness_of(const Question& question) {
  if (const auto* given = std::get_if<ExpectedOutputs>(&question.oracle)) return given->closeness;
  return question.reference() != nullptr ? question.reference()->closeness : Closeness{};
}

Arithmetic arithmetic_for(const Question& question, const Dataflow& flow) {
  const Closeness closeness = closeness_of(question);
  Arithmetic arithmetic = closeness.arithmetic ? *closeness.arithmetic : arithmetic_of(flow);
  arithmetic.device = precision_of(question);
  arithmetic.has_exact_operands = closeness.has_exact_operands;
  return arithmetic;
}

bool is_past_precision(const Question& question, const Judgement& seen) {
  // That is 3% for 10 bits. Networks that work in bfloat16 were seen up to 7% off.
  constexpr double kSpacings = 32;
  constexpr double kLargestError = 0.1;
  const Precision precision = precision_of(question);
  if (!precision.is_reduced() || closeness_of(question).is_given()) return false;
  return seen.relative_error > std::min(std::ldexp(kSpacings, -precision.bits), kLargestError);
}

bool measures_noise(const Arithmetic& arithmetic, const Closeness& closeness) {
  // A perturbation moves a quantised number by a whole step or not at all, which measures nothing.
  if (arithmetic.is_quantized() || closeness.rounding == Rounding::kGuessed) return false;
  return !closeness.is_given() || closeness.rounding == Rounding::kMeasuredOnTop ||
         closeness.rounding == Rounding::kIgnored;
}

std::string mismatch_signature(Difference::Kind worst) {
  constexpr std::array kNames = {"", "values", "nonfinite", "shape"};
  return std::string(kMismatch) + kNames[std::to_underlying(worst)];
}

std::string kind_of_mismatch(const Judgement& judgement) { return judgement.signature.substr(kMismatch.size()); }

}  // namespace biopsy
