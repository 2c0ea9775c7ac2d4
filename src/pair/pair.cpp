#include "pair/pair.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "data/state.h"
#include "exec/failure.h"
#include "graph/cut.h"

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

std::vector<Recording> record_all(Checker& checker, const Case& model, size_t count,
                                  const std::function<Recording(size_t)>& inputs, double timeout_seconds) {
  std::vector<Recording> recordings(count);
  const Series series = {count, inputs, [&](size_t i, Recording values) {
                           values.merge(inputs(i));
                           recordings[i] = std::move(values);
                         }};
  const Case exposed = {.graph = with_activations_exposed(model.graph), .runner = model.runner};
  if (const auto failure = run_series(checker.executor(), exposed, series, timeout_seconds)) {
    fail_to_run(model, *failure, " with every value exposed");
  }
  checker.count_check();
  return recordings;
}

/// Another sample may have other sizes.
Type without_sizes(Type type) {
  type.dims.reset();
  for (Type& element : type.elements) element = without_sizes(element);
  return type;
}

Case recorded(Checker& checker, Case model, const Recording& inputs, double timeout_seconds) {
  model.values = record_all(checker, model, 1, [&](size_t /*sample*/) { return inputs; }, timeout_seconds)[0];
  for (Value& value : model.graph.values) {
    const auto found = model.values.find(value.key);
    if (found == model.values.end() || value.data) continue;
    const Datum& datum = found->second;
    const bool is_wrong = datum.kind == Datum::Kind::kTensor && !value.type.admits(datum.tensor.shape);
    if (!value.type.is_data() || is_wrong) value.type = without_sizes(datum.type());
  }
  return model;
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

void check_pair(const Case& converted, const Case& original) {
  if (converted.graph.format != original.graph.format) {
    fail(
        "{} is {} and {} is {}, but layers can only be matched within one format. Convert the original to {} without "
        "quantising it, and give that.",
        converted.file.string(), converted.graph.format->name(), original.file.string(), original.graph.format->name(),
        converted.graph.format->name());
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

Pair::Pair(Checker& checker, const Case& converted, const Case& original, const PairedSamples& samples,
           double timeout_seconds)
    : checker(checker),
      samples(samples),
      timeout_seconds(timeout_seconds),
      converted(recorded(checker, converted, samples.for_first(0), timeout_seconds)),
      original(recorded(checker, original, samples.for_second(0), timeout_seconds)),
      families(this->converted.flow),
      original_outputs(counterparts(converted.graph, converted.graph.main().outputs, original.graph,
                                    original.graph.main().outputs, "output")) {}

std::optional<Failure> Pair::run(const Member& side, Graph graph, const Series& series) const {
  const Case subject = {.graph = std::move(graph), .runner = side.model.runner};
  std::optional<Failure> failure = run_series(checker.executor(), subject, series, timeout_seconds);
  checker.count_check();
  return failure;
}

std::vector<Recording> Pair::record_original(std::span<const size_t> chosen) const {
  if (chosen.size() == 1 && chosen[0] == 0) return {original.model.values};
  const auto inputs = [&](size_t i) { return samples.for_second(chosen[i]); };
  return record_all(checker, original.model, chosen.size(), inputs, timeout_seconds);
}

}  // namespace biopsy::conversion
