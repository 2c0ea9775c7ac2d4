#include "run/recording.h"

#include <algorithm>

#include "graph/cut.h"
#include "graph/edit.h"

namespace biopsy {
namespace {

std::optional<Datum> known_value(const Value& value, const Recording& recording) {
  if (const auto found = recording.find(value.key); found != recording.end()) return found->second;
  if (value.data && !value.data->sparsity) return Datum{.tensor = *value.data};
  return std::nullopt;
}

Arrays port_arrays(const Graph& graph, const std::vector<ValueId>& ports, std::string_view prefix,
                   const Recording& recording) {
  const std::vector<std::string> names = port_names(graph, ports, prefix);
  Arrays arrays;
  for (size_t i = 0; i < ports.size(); ++i) {
    const Value& value = graph.values[ports[i]];
    // An input with a default is fed only if it is overridden; an output may be a constant.
    if (prefix == "input" && !recording.contains(value.key)) continue;
    if (const auto datum = known_value(value, recording)) arrays.push_back({names[i], *datum});
  }
  return arrays;
}

/// The first `count` of the nodes, with every result an output.
Graph exposed_prefix(const Dataflow& flow, const std::vector<NodeId>& nodes, size_t count) {
  const Graph& graph = flow.graph();
  Selection selection = {.nodes = {nodes.begin(), nodes.begin() + static_cast<ptrdiff_t>(count)}};
  add_helpers(flow, selection, [](ValueId /*value*/) { return true; });
  std::vector<ValueId> outputs;
  for (const NodeId id : selection.nodes) {
    std::ranges::copy_if(graph.nodes[id].outputs, std::back_inserter(outputs), [&](ValueId value) {
      return value != kNone &&
             (graph.values[value].type.is_data() || graph.values[value].type.kind == Type::Kind::kUnknown);
    });
  }
  selection.outputs = std::move(outputs);
  return cut(flow, selection);
}

}  // namespace

Arrays input_arrays(const Graph& graph, const Recording& recording) {
  return port_arrays(graph, graph.main().inputs, "input", recording);
}

Arrays output_arrays(const Graph& graph, const Recording& recording) {
  return port_arrays(graph, graph.main().outputs, "output", recording);
}

void add_outputs(const Graph& graph, const Arrays& outputs, Recording& recording) {
  const std::vector<std::string> names = port_names(graph, graph.main().outputs, "output");
  std::unordered_map<std::string_view, Key> keys;
  for (size_t i = 0; i < names.size(); ++i) keys[names[i]] = graph.values[graph.main().outputs[i]].key;
  for (const auto& [name, datum] : outputs) {
    if (keys.contains(name)) recording[keys[name]] = datum;
  }
}

RunResult run_graph(const Runner& runner, const Graph& graph, const Recording& inputs, RunRequest request) {
  const ScratchFolder folder(runner.scratch());
  request.model = (folder.path() / "model") += graph.format->extension();
  request.inputs = folder.path() / "inputs.npz";
  save_model(graph, request.model);
  write_npz(request.inputs, input_arrays(graph, inputs));
  return runner.run(request);
}

Recorded record(const Graph& graph, const Recording& inputs, const Runner& runner, double timeout_seconds) {
  const Dataflow flow(graph);
  std::vector<NodeId> nodes = flow.topological_order(kMainRegion);
  std::erase_if(nodes, [&](NodeId id) { return graph.is_constant(graph.nodes[id]); });
  Recorded recorded;
  for (const ValueId id : graph.main().inputs) {
    if (const Key key = graph.values[id].key; inputs.contains(key)) recorded.values[key] = inputs.at(key);
  }
  size_t runs = 0;
  size_t fails = nodes.size() + 1;
  for (size_t count = nodes.size(); count > runs; count = (runs + fails) / 2) {
    const Graph prefix = exposed_prefix(flow, nodes, count);
    const RunResult result = run_graph(runner, prefix, inputs, {.timeout_seconds = timeout_seconds});
    if (!recorded.failure) recorded.failure = result.failure;
    (result.failure ? fails : runs) = count;
    add_outputs(prefix, result.outputs, recorded.values);
  }
  return recorded;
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
