#include "pair/pair.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "data/state.h"
#include "exec/failure.h"
#include "graph/cut.h"
#include "oracle/arithmetic.h"

namespace biopsy::conversion {
namespace {

/// Constants come with each cut, and a runtime may leave a result unset that nothing reads.
Graph with_activations_exposed(const Graph& graph) {
  const Dataflow flow(graph);
  Selection selection = whole_region(graph, kMainRegion);
  for (const NodeId node : selection.nodes) {
    for (const ValueId id : graph.nodes[node].outputs) {
      if (id == kNone || flow.stage(id) == Stage::kConstant) continue;
      const Type& type = graph.values[id].type;
      const bool can_be_taken = type.is_data() || type.kind == Type::Kind::kUnknown;
      if (can_be_taken && !flow.readers(id).empty() && flow.output_position(id) == kNone) {
        selection.outputs->push_back(id);
      }
    }
  }
  return cut(flow, selection);
}

std::expected<std::vector<Recording>, Failure> record_all(Checker& checker, const Case& model, size_t count,
                                                          const std::function<Recording(size_t)>& inputs,
                                                          double timeout_seconds) {
  std::vector<Recording> recordings(count);
  const Series series = {count, inputs, [&](size_t i, Recording values) {
                           values.merge(inputs(i));
                           recordings[i] = std::move(values);
                         }};
  const Case exposed = {.graph = with_activations_exposed(model.graph), .runner = model.runner};
  const std::optional<Failure> failure = run_series(checker.executor(), exposed, series, timeout_seconds);
  checker.count_check();
  if (failure) return std::unexpected(*failure);
  return recordings;
}

template <typename T>
T or_fail(std::expected<T, Failure> recorded, const Case& model) {
  if (!recorded) fail_to_run(model, recorded.error(), " with every value exposed");
  return std::move(*recorded);
}

/// Another sample may have other sizes.
Type without_sizes(Type type) {
  type.dims.reset();
  for (Type& element : type.elements) element = without_sizes(element);
  return type;
}

std::array<Case, 2> record_both(Checker& checker, std::array<Case, 2> models, const std::array<Recording, 2>& inputs,
                                double timeout_seconds) {
  checker.in_parallel(models.size(), [&](size_t i) {
    models[i] = or_fail(with_activations(checker, models[i], inputs[i], timeout_seconds), models[i]);
  });
  return models;
}

void check_stateless(const Case& model) {
  const Dataflow flow(model.graph);
  for (NodeId node = 0; node < std::ssize(model.graph.nodes); ++node) {
    if (flow.facts(node).random) {
      fail("{}: it draws random numbers, so no two runs agree. Cut that part off with `biopsy extract`.",
           model.file.string());
    }
  }
  if (declares_state(flow)) {
    fail(
        "{}: it keeps state between runs, so its parts cannot be run alone. Export it with its state as inputs and "
        "outputs.",
        model.file.string());
  }
}

}  // namespace

std::expected<Case, Failure> with_activations(Checker& checker, Case model, const Recording& inputs,
                                              double timeout_seconds) {
  auto recordings = record_all(checker, model, 1, [&](size_t /*sample*/) { return inputs; }, timeout_seconds);
  if (!recordings) return std::unexpected(recordings.error());
  model.values = std::move(recordings->front());
  for (Value& value : model.graph.values) {
    const auto found = model.values.find(value.key);
    if (found == model.values.end() || value.data) continue;
    const Datum& datum = found->second;
    const bool is_wrong = datum.kind == Datum::Kind::kTensor && !value.type.admits(datum.tensor.shape);
    if (!value.type.is_data() || is_wrong) value.type = without_sizes(datum.type());
  }
  return model;
}

void check_pair(const Case& converted, const Case& original, const Ports& ports) {
  if (ports.inputs.size() < converted.graph.required_inputs().size()) {
    fail(
        "{} takes more inputs than {}, so its layers cannot be run on the values of that. Give the converted model "
        "first.",
        converted.file.string(), original.file.string());
  }
  check_stateless(converted);
  check_stateless(original);
}

void fail_as_unrelated(const Case& converted, const Case& original, std::string_view evidence) {
  fail("{} and {} look unrelated: {}. Give the converted model first, and then the very model that it was made from.",
       converted.file.string(), original.file.string(), evidence);
}

void fail_to_run(const Case& model, const Failure& failure, std::string_view how) {
  fail("{}: {} {}{}{}\nTry another --runner or other --inputs; `biopsy repro` finds what fails.", model.file.string(),
       model.runner.to_string(), describe(failure), how,
       failure.message.empty() ? "." : ": " + printable(failure.message));
}

const Tensor* Pair::Member::first_tensor(ValueId id) const {
  const auto found = model.values.find(value(id).key);
  return found != model.values.end() && found->second.kind == Datum::Kind::kTensor ? &found->second.tensor : nullptr;
}

bool Pair::Member::is_varying(ValueId id) const {
  if (id == kNone || flow.producer(id) == kNone || flow.stage(id) != Stage::kData) return false;
  const Tensor* tensor = first_tensor(id);
  return tensor != nullptr && tensor->count() > 0 && tensor->number_count() == tensor->count();
}

ValueId Pair::Member::moved_operand(ValueId id) const {
  if (!is_varying(id)) return kNone;
  const NodeId node = flow.producer(id);
  ValueId moved = kNone;
  for (const auto& [operand, use] : std::views::zip(graph().nodes[node].inputs, flow.facts(node).operands)) {
    if (operand == kNone || flow.stage(operand) != Stage::kData || use.role == Role::kShapeOnly) continue;
    if (moved != kNone || use.role != Role::kForwarded) return kNone;
    moved = operand;
  }
  const Tensor* tensor = moved != kNone && flow.facts(node).bindings.empty() ? first_tensor(moved) : nullptr;
  return tensor != nullptr && tensor->count() == first_tensor(id)->count() ? moved : kNone;
}

ValueId Pair::Member::before_moves(ValueId id) const {
  while (only_moves(id)) id = moved_operand(id);
  return id;
}

Pair::Pair(Checker& checker, const Case& converted, const Case& original, const PairedSamples& samples, size_t sample,
           double timeout_seconds)
    : Pair(checker,
           record_both(checker, {converted, original}, {samples.for_first(sample), samples.for_second(sample)},
                       timeout_seconds),
           samples, sample, timeout_seconds) {}

Pair::Pair(Checker& checker, std::array<Case, 2> recorded, const PairedSamples& samples, size_t sample,
           double timeout_seconds)
    : checker(checker),
      samples(samples),
      first_sample(sample),
      timeout_seconds(timeout_seconds),
      converted(std::move(recorded[0])),
      original(std::move(recorded[1])),
      families(this->converted.flow) {}

double Pair::rounding_db(const std::vector<NodeId>& of_converted, const std::vector<NodeId>& of_original) const {
  // Each lies some 20 dB below what a layer of that kind usually has.
  constexpr double kQuantizedDb = 15;
  constexpr double kCoarserDb = 30;
  constexpr double kHalfDb = 40;
  constexpr int kHalfBits = 10;
  Arithmetic arithmetic;
  for (const NodeId node : of_converted) arithmetic = coarser(arithmetic, arithmetic_of(converted.flow, node));
  for (const NodeId node : of_original) arithmetic = coarser(arithmetic, arithmetic_of(original.flow, node));
  const int bits = std::min(converted.model.runner.precision.bits, original.model.runner.precision.bits);
  const auto holds_halves = [&](NodeId node) {
    return std::ranges::any_of(converted.flow.reads(node),
                               [&](ValueId id) { return converted.value(id).type.dtype == DType::kFloat16; });
  };
  if (arithmetic.is_quantized()) return kQuantizedDb;
  if (arithmetic.floats == Arithmetic::Floats::kCoarser || bits < kHalfBits) return kCoarserDb;
  const bool is_half =
      arithmetic.floats == Arithmetic::Floats::kHalf || std::ranges::any_of(of_converted, holds_halves);
  return is_half || bits < Precision::kFullBits ? kHalfDb : kExactAcrossFormatsDb;
}

std::optional<Failure> Pair::run(const Member& side, Graph graph, const Series& series) const {
  const Case subject = {.graph = std::move(graph), .runner = side.model.runner};
  std::optional<Failure> failure = run_series(checker.executor(), subject, series, timeout_seconds);
  checker.count_check();
  return failure;
}

std::vector<Recording> Pair::record_original(std::span<const size_t> chosen) const {
  if (chosen.size() == 1 && chosen[0] == first_sample) return {original.model.values};
  const auto inputs = [&](size_t i) { return samples.for_second(chosen[i]); };
  return or_fail(record_all(checker, original.model, chosen.size(), inputs, timeout_seconds), original.model);
}

}  // namespace biopsy::conversion
