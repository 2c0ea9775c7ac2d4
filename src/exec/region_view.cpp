#include "exec/region_view.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "exec/inputs.h"
#include "graph/edit.h"
#include "graph/inline.h"

namespace biopsy {
namespace {

void forget_computed_shapes(Graph& graph) {
  graph.edited = true;
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) {
      if (id != kNone && !graph.values[id].data) graph.values[id].type.dims.reset();
    }
  }
}

/// Sizes that were free stay so where a branch captures them: the branch that is not taken may be invalid for the
/// recorded ones, and a runtime checks both when it loads the model.
void pin_types(Graph& graph, const Recording& values) {
  std::map<ValueId, Type> captured;
  if (graph.regions.size() > 1) {
    const Dataflow flow(graph);
    for (const NodeId id : graph.main().nodes) {
      for (const Binding& binding : flow.facts(id).bindings) {
        if (binding.runs != Binding::Runs::kMaybe) continue;
        for (const ValueId value : flow.captures(binding.region)) captured[value] = graph.values[value].type;
      }
    }
  }
  apply_types(graph, values, /*pin=*/true);
  for (const auto& [id, before] : captured) {
    auto& dims = graph.values[id].type.dims;
    for (size_t axis = 0; dims && !graph.values[id].data && axis < dims->size(); ++axis) {
      const bool was_known = before.dims && before.dims->size() == dims->size() && (*before.dims)[axis].known();
      if (!was_known) (*dims)[axis] = {.nominal = (*dims)[axis].size_or_nominal()};
    }
  }
}

void record_view(RegionView& view, const Recording& inputs, const Recorder& recorder) {
  Recorded recorded = record(view.graph, inputs, recorder);
  if (recorded.failure && recorded.failure->kind == Failure::Kind::kError && recorded.failure->phase == "run") {
    // A file may declare wrong shapes and run all the same, until its values become outputs.
    Graph undeclared = view.graph;
    forget_computed_shapes(undeclared);
    if (Recorded again = record(undeclared, inputs, recorder); !again.failure) {
      view.graph = std::move(undeclared);
      recorded = std::move(again);
    }
  }
  view.values = std::move(recorded.values);
  pin_types(view.graph, view.values);
  if (!recorded.failure) return;
  view.problem = fmt::format("{} {}", recorder.runner.to_string(), describe(*recorded.failure));
  if (!recorded.failure->message.empty()) *view.problem += ": " + quote(recorded.failure->message);
}

/// Gives the region's inputs what its caller knows of them: their types, and their data where that is constant.
void inherit_arguments(const Dataflow& flow, RegionId region, Graph& inner) {
  const Graph& outer = flow.graph();
  const std::vector<Binding>& bindings = flow.facts(flow.caller(region)).bindings;
  const auto found_binding = std::ranges::find(bindings, region, &Binding::region);
  if (found_binding == bindings.end()) return;
  const Binding& binding = *found_binding;
  const std::vector<ValueId>& inputs = outer.regions[region].inputs;
  const bool is_function = outer.regions[region].is_function;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto found = std::ranges::find(inner.values, outer.values[inputs[i]].key, &Value::key);
    if (found == inner.values.end()) continue;
    const auto id = static_cast<ValueId>(found - inner.values.begin());
    const Binding::Input bound = i < binding.inputs.size() ? binding.inputs[i] : Binding::Input{};
    if (bound.source == kNone && is_function) {  // The call leaves this operand out.
      redirect(inner, id, kNone);
      std::erase(inner.main().inputs, id);
      std::erase(inner.main().outputs, kNone);
    }
    if (bound.source == kNone || bound.slice_axis) continue;
    const Value& argument = outer.values[bound.source];
    if (!found->type.dims) found->type = argument.type;
    const bool runs_once = binding.runs == Binding::Runs::kOnce || binding.runs == Binding::Runs::kMaybe;
    if (argument.data && runs_once && !found->data) freeze(inner, kMainRegion, id, *argument.data);
  }
}

using VisitView = std::function<void(const RegionView&, const Dataflow&)>;

void visit_views(const RegionView& view, const Recorder& recorder, const VisitView& visit, std::set<int32_t>& visited) {
  const Dataflow flow(view.graph);
  visit(view, flow);
  for (RegionId region = 1; region < std::ssize(view.graph.regions); ++region) {
    const NodeId caller = flow.caller(region);
    // A region's first caller may lie deeper, and is then met on the way down.
    if (caller != kNone && flow.region_of(caller) != kMainRegion) continue;
    if (!visited.insert(view.graph.regions[region].index).second) continue;
    visit_views(view_region(view, flow, region, recorder), recorder, visit, visited);
  }
}

}  // namespace

void for_each_view(const RegionView& main, const Recorder& recorder, const VisitView& visit) {
  std::set<int32_t> visited = {main.graph.main().index};
  visit_views(main, recorder, visit, visited);
}

RegionView view_main(Graph graph, const Recording& inputs, const Recorder& recorder) {
  RegionView view = {.graph = std::move(graph)};
  if (recorder.can_run()) record_view(view, inputs, recorder);
  return view;
}

RegionView view_region(const RegionView& outer, const Dataflow& flow, RegionId region, const Recorder& recorder) {
  Selection selection = whole_region(outer.graph, region);
  // Not nodes with bodies, whose names may clash with the region's once they share a scope.
  add_helpers(flow, selection, [&](ValueId value) {
    const NodeId producer = flow.producer(value);
    return flow.stage(value) == Stage::kConstant && producer != kNone && flow.facts(producer).bindings.empty();
  });
  RegionView view = {.graph = hoist(flow, selection)};
  const bool is_called = flow.caller(region) != kNone;
  if (is_called) inherit_arguments(flow, region, view.graph);
  Recording inputs;
  if (recorder.can_run() && is_called) inputs = entry_values(flow, region, view.graph, outer.values);
  for (const Value& value : view.graph.values) {
    if (value.data) inputs.erase(value.key);
  }
  apply_types(view.graph, inputs, /*pin=*/true);
  view.graph.format->infer_types(view.graph);
  if (!recorder.can_run()) return view;
  const auto is_known = [&](ValueId id) { return inputs.contains(view.graph.values[id].key); };
  if (is_called ? std::ranges::all_of(view.graph.required_inputs(), is_known)
                : complete_inputs(view.graph, inputs, recorder.seed)) {
    record_view(view, inputs, recorder);
  } else {
    view.problem = "what its inputs hold is not known";
  }
  return view;
}

}  // namespace biopsy
