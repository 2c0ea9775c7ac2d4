#include "exec/recording.h"

#include <algorithm>
#include <unordered_set>

#include "base/bisect.h"
#include "graph/cut.h"
#include "graph/edit.h"

namespace biopsy {
namespace {

void add_results(const Graph& graph, const std::vector<NodeId>& nodes, std::vector<ValueId>& outputs) {
  for (const NodeId id : nodes) {
    std::ranges::copy_if(graph.nodes[id].outputs, std::back_inserter(outputs), [&](ValueId value) {
      return value != kNone &&
             (graph.values[value].type.is_data() || graph.values[value].type.kind == Type::Kind::kUnknown);
    });
  }
}

/// The first `count` of the nodes, with every result an output.
Graph exposed_prefix(const Dataflow& flow, const std::vector<NodeId>& nodes, size_t count) {
  const Graph& graph = flow.graph();
  Selection selection = {.nodes = {nodes.begin(), nodes.begin() + static_cast<ptrdiff_t>(count)}};
  add_helpers(flow, selection, [](ValueId /*value*/) { return true; });
  add_results(graph, selection.nodes, selection.outputs.emplace());
  return cut(flow, selection);
}

/// So that the types hold for this run too.
void free_sizes_that_differ(Graph& graph, const Recording& run) {
  for (Value& value : graph.values) {
    const auto found = run.find(value.key);
    if (found == run.end() || value.data || !value.type.dims) continue;
    const Shape& shape = found->second.tensor.shape;
    for (size_t axis = 0; axis < std::min(shape.size(), value.type.dims->size()); ++axis) {
      Dim& dim = (*value.type.dims)[axis];
      if (dim.known() && dim.size != shape[axis]) dim = {.nominal = dim.size};
    }
  }
}

}  // namespace

Recorded record(const Graph& graph, const Recording& inputs, const Recorder& recorder) {
  const Dataflow flow(graph);
  std::vector<NodeId> nodes = flow.topological_order(kMainRegion);
  std::erase_if(nodes, [&](NodeId id) { return graph.is_constant(graph.nodes[id]); });
  Recorded recorded;
  for (const ValueId id : graph.main().inputs) {
    if (const Key key = graph.values[id].key; inputs.contains(key)) recorded.values[key] = inputs.at(key);
  }
  const Recording fed = recorded.values;
  const auto fails = [&](size_t count) {
    const Case prefix = {exposed_prefix(flow, nodes, count), fed, recorder.runner};
    const Outcome outcome = recorder.executor->run_for_values(
        prefix, {.timeout_seconds = recorder.timeout_seconds, .cutoff = recorder.cutoff});
    if (!recorded.failure) recorded.failure = outcome.failure;
    add_outputs(prefix.graph, outcome.outputs, recorded.values);
    return outcome.failure.has_value();
  };
  if (recorder.can_run() && !nodes.empty() && fails(nodes.size())) bisect(0, nodes.size(), fails);
  return recorded;
}

Graph with_values_exposed(const Graph& graph) {
  Selection selection = whole_region(graph, kMainRegion);
  std::vector<ValueId> outputs;
  add_results(graph, selection.nodes, outputs);
  const std::unordered_set<ValueId> listed(selection.outputs->begin(), selection.outputs->end());
  std::erase_if(outputs, [&](ValueId id) { return listed.contains(id); });
  selection.outputs->append_range(outputs);
  return cut(Dataflow(graph), selection);
}

void refresh(Case& subject, const Recorder& recorder) {
  Graph& graph = subject.graph;
  subject.fully_recorded = recorder.can_run();
  for (Recording* run : subject.runs()) {
    Recorded recorded = record(graph, *run, recorder);
    *run = std::move(recorded.values);
    if (recorded.failure) subject.fully_recorded = false;
  }
  subject.stale = false;
  subject.recorded_by = recorder.runner.identity();
  const auto is_fixed = [&](ValueId id) { return graph.values[id].type.static_shape().has_value(); };
  apply_types(graph, subject.values, std::ranges::all_of(graph.required_inputs(), is_fixed));
  for (const Recording& run : subject.earlier) free_sizes_that_differ(graph, run);
}

void apply_types(Graph& graph, const Recording& recording, bool pin) {
  for (Value& value : graph.values) {
    const auto found = recording.find(value.key);
    if (found != recording.end() && !value.data) refine_type(value, found->second.type(), pin);
  }
}

Recording entry_values(const Dataflow& flow, RegionId region, const Graph& hoisted, const Recording& outer) {
  const Graph& graph = flow.graph();
  Recording values;
  for (const ValueId capture : hoisted.main().inputs) {
    if (const Key key = hoisted.values[capture].key; outer.contains(key)) values[key] = outer.at(key);
  }
  const std::vector<Binding>& bindings = flow.facts(flow.caller(region)).bindings;
  const auto binding = std::ranges::find(bindings, region, &Binding::region);
  const std::vector<ValueId>& inputs = graph.regions[region].inputs;
  for (size_t i = 0; binding != bindings.end() && i < std::min(inputs.size(), binding->inputs.size()); ++i) {
    const Binding::Input& bound = binding->inputs[i];
    const Value& input = graph.values[inputs[i]];
    std::optional<Datum> datum;
    if (bound.source != kNone) {
      datum = known_value(graph.values[bound.source], outer);
    } else if (input.type.kind == Type::Kind::kTensor && input.type.is_data()) {
      datum = Datum{.tensor = Tensor::filled(input.type.dtype, input.type.nominal_shape(), bound.start)};
    }
    if (!datum || (bound.slice_axis && datum->tensor.count() == 0)) continue;
    if (bound.slice_axis) datum->tensor = first_slice(datum->tensor, *bound.slice_axis);
    values[input.key] = std::move(*datum);
  }
  return values;
}

}  // namespace biopsy
