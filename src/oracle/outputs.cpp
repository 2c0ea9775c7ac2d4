#include "oracle/outputs.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "oracle/noise.h"
#include "oracle/rounding.h"

namespace biopsy {
namespace {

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

/// What needs no further run to be known. For a group that is equality.
Tolerance first_tolerance(const Dataflow& flow, ValueId output, const Arithmetic& arithmetic,
                          const Criterion& criterion) {
  if (criterion.is_group && is_integer(flow.graph().values[output].type.dtype)) return {};
  if (!measures_noise(arithmetic, criterion)) return fixed_tolerance(arithmetic, criterion.rtol, criterion.atol);
  Tolerance tolerance = base_tolerance(arithmetic, flow, output);
  tolerance.rtol = std::max(tolerance.rtol, criterion.rtol.value_or(0));
  tolerance.atol = std::max(tolerance.atol, criterion.atol.value_or(0));
  return tolerance;
}

std::vector<ComparedOutput> first_comparison(const Dataflow& flow, const Arrays& actual, const Recording& expected,
                                             const Arithmetic& arithmetic, const Criterion& criterion) {
  const Graph& graph = flow.graph();
  const Recording got = by_key(graph, actual);
  const std::vector<std::string> names = port_names(graph, graph.main().outputs, "output");
  std::vector<ComparedOutput> outputs;
  for (size_t i = 0; i < names.size(); ++i) {
    const ValueId id = graph.main().outputs[i];
    const Key key = graph.values[id].key;
    if (criterion.skips_missing && !got.contains(key)) continue;
    ComparedOutput& output = outputs.emplace_back(names[i], id, datum_or_none(got, key), datum_or_none(expected, key));
    if (is_integer(output.expected.tensor.dtype)) output.zero_point = zero_point_of(flow, id);
    measure(output, first_tolerance(flow, id, arithmetic, criterion), criterion.margin);
  }
  return outputs;
}

bool is_wrong(const ComparedOutput& output) { return output.difference.wrong > 0; }

std::optional<Need> allow_for_noise(const Graph& graph, const Evidence& evidence, const Tolerance& fallback,
                                    ComparedOutput& output) {
  std::vector<Datum> runs;
  for (const Outcome& run : evidence.perturbed) {
    if (!run.failure) runs.push_back(datum_or_none(by_key(graph, run.outputs), graph.values[output.value].key));
  }
  const bool is_complete = evidence.perturbed.size() >= kPerturbedRuns;
  if (!runs.empty()) measure(output, with_noise(output.tolerance, output.expected, runs), output.tolerance.margin);
  if (runs.empty() && is_complete) measure(output, fallback, output.tolerance.margin);
  return is_wrong(output) && !is_complete ? std::optional(Need::kPerturbedRuns) : std::nullopt;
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

void conclude(const Graph& graph, const std::vector<bool>& is_random, Judgement& result) {
  Difference::Kind worst = Difference::Kind::kNone;
  for (const ComparedOutput& output : result.outputs) {
    const Key key = graph.values[output.value].key;
    if (is_random[output.value]) {
      if (is_wrong(output)) {
        result.remark = fmt::format("the output {} differs, but a random operator feeds it", quote(output.name));
      }
      continue;
    }
    result.tolerance_used = std::max(result.tolerance_used, output.difference.tolerance_used);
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

std::optional<Need> compare_outputs(const Case& subject, const Evidence& evidence, const Criterion& criterion,
                                    Judgement& result) {
  const Graph& graph = subject.graph;
  const Dataflow flow(graph);
  const Arithmetic arithmetic = arithmetic_for(flow, criterion);
  const Tolerance fallback = fixed_tolerance(arithmetic, criterion.rtol, criterion.atol);
  const std::vector<bool> is_random =
      criterion.compares_random ? std::vector<bool>(graph.values.size()) : find_random_values(flow);
  const Recording expected = by_key(graph, evidence.expected->outputs);
  result.outputs = first_comparison(flow, evidence.actual.outputs, expected, arithmetic, criterion);
  const bool perturbs = measures_noise(arithmetic, criterion) && !criterion.only_doubts;
  for (ComparedOutput& output : result.outputs) {
    if (is_random[output.value] || rounds_an_input_exactly(flow, flow.producer(output.value))) continue;
    std::optional<Need> need;
    if (criterion.is_group && is_integer(output.expected.tensor.dtype)) {
      if (is_wrong(output)) need = allow_for_rounding(graph.values[output.value].key, evidence, fallback, output);
    } else if (perturbs && (is_wrong(output) || !evidence.perturbed.empty())) {
      need = allow_for_noise(graph, evidence, fallback, output);
    }
    if (need) return need;
  }
  conclude(graph, is_random, result);
  return std::nullopt;
}

bool agrees_with_recording(const Case& subject, const Outcome& actual, const Criterion& criterion, Judgement& result) {
  const Dataflow flow(subject.graph);
  std::vector<ComparedOutput> outputs =
      first_comparison(flow, actual.outputs, subject.values, arithmetic_for(flow, criterion), criterion);
  if (std::ranges::any_of(outputs, is_wrong)) return false;
  result.outputs = std::move(outputs);
  conclude(subject.graph, std::vector<bool>(subject.graph.values.size()), result);
  return true;
}

Arithmetic arithmetic_for(const Dataflow& flow, const Criterion& criterion) {
  return criterion.arithmetic ? *criterion.arithmetic : arithmetic_of(flow);
}

bool measures_noise(const Arithmetic& arithmetic, const Criterion& criterion) {
  // A perturbation moves a quantised number by a whole step or not at all, which measures nothing.
  if (arithmetic.is_quantized() || criterion.is_rough) return false;
  return criterion.always_measures || (!criterion.rtol && !criterion.atol);
}

std::string mismatch_signature(Difference::Kind worst) {
  constexpr std::array kNames = {"", "values", "nonfinite", "shape"};
  return std::string(kMismatch) + kNames[std::to_underlying(worst)];
}

std::string kind_of_mismatch(const Judgement& judgement) { return judgement.signature.substr(kMismatch.size()); }

}  // namespace biopsy
