#include "exec/recording.h"

#include <algorithm>
#include <unordered_set>

#include "base/bisect.h"
#include "data/state.h"
#include "exec/window_sizes.h"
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

/// One run of the main region, in as many windows as it takes.
class WindowedRun {
 public:
  WindowedRun(const Graph& graph, const Recording& inputs, const Recorder& recorder, Wanted wanted)
      : graph_(graph),
        flow_(graph_),
        inputs_(inputs),
        recorder_(recorder),
        wanted_(wanted),
        nodes_(flow_.topological_order(kMainRegion)),
        last_use_(graph.values.size()) {
    std::erase_if(nodes_, [&](NodeId id) { return graph.is_constant(graph.nodes[id]); });
    for (const ValueId id : graph.main().inputs) {
      if (const Key key = graph.values[id].key; inputs.contains(key)) recorded_.values[key] = inputs.at(key);
    }
    for (size_t i = 0; i < nodes_.size(); ++i) {
      for (const ValueId id : flow_.reads(nodes_[i])) last_use_[id] = i;
    }
    for (const ValueId id : graph.main().outputs) last_use_[id] = nodes_.size();
  }

  /// Nothing if a window fails, and that may be the doing of the cut.
  std::optional<Recorded> run(bool in_windows) && {
    WindowSizes sizes(flow_, /*counts_results=*/wanted_ != Wanted::kOutputs);
    while (recorder_.can_run() && done_ < nodes_.size()) {
      const std::span<const NodeId> left = std::span(nodes_).subspan(done_);
      const size_t count = in_windows ? sizes.next(left, recorded_.values) : left.size();
      const Outcome outcome = run_next(count);
      if (const auto& failure = outcome.failure) {
        if (count < nodes_.size() && may_come_from_cut(*failure)) return std::nullopt;
        recorded_.failure = failure;
        if (wanted_ == Wanted::kEveryValue)
          bisect(0, count, [&](size_t fewer) { return run_next(fewer).failure.has_value(); });
        break;
      }
      sizes.correct(outcome.outputs);
      leave_behind(count);
    }
    return std::move(recorded_);
  }

  /// State and views tie nodes together, and a converter may treat a part in another way than the whole.
  bool can_be_cut() const {
    const auto writes_in_place = [&](NodeId id) { return !flow_.facts(id).overwritten.empty(); };
    return recorder_.runner.converters.empty() && !declares_state(flow_) &&
           std::ranges::none_of(nodes_, writes_in_place) && std::ranges::none_of(graph_.values, &Value::is_strided);
  }

 private:
  Outcome run_case(const Case& subject) const {
    return recorder_.executor->run_for_values(subject, {.timeout_seconds = recorder_.timeout_seconds,
                                                        .stop = recorder_.stop,
                                                        .cutoff = recorder_.cutoff,
                                                        .must_load = recorder_.must_load});
  }

  bool may_come_from_cut(const Failure& failure) const {
    if (was_stopped(failure)) return false;
    return failure.phase == "load" || !run_case({graph_, inputs_, recorder_.runner}).failure;
  }

  Outcome run_next(size_t count) {
    const auto first = nodes_.begin() + static_cast<ptrdiff_t>(done_);
    Selection selection = {.nodes = {first, first + static_cast<ptrdiff_t>(count)}};
    // Constants stay constants, since a runtime may need that.
    add_helpers(flow_, selection, [&](ValueId id) {
      return flow_.stage(id) == Stage::kConstant || !recorded_.values.contains(graph_.values[id].key);
    });
    std::vector<ValueId>& outputs = selection.outputs.emplace();
    add_results(graph_, selection.nodes, outputs);
    if (wanted_ == Wanted::kOutputs) {
      std::erase_if(outputs, [&](ValueId id) {
        return last_use_[id] < (flow_.stage(id) == Stage::kConstant ? nodes_.size() : done_ + count);
      });
      if (outputs.empty()) return {};
    }
    Case window = {.graph = cut(flow_, selection), .runner = recorder_.runner};
    for (const ValueId id : window.graph.main().inputs) {
      Value& input = window.graph.values[id];
      const auto found = recorded_.values.find(input.key);
      if (found == recorded_.values.end()) continue;
      window.values.insert(*found);
      if (done_ > 0 && !input.data) refine_type(input, found->second.type(), /*pin=*/false);
    }
    Outcome outcome = run_case(window);
    add_outputs(window.graph, outcome.outputs, recorded_.values);
    return outcome;
  }

  /// A file of values goes with the last of them.
  void leave_behind(size_t count) {
    const std::span<const NodeId> window = std::span(nodes_).subspan(done_, count);
    done_ += count;
    if (wanted_ == Wanted::kEveryValue) return;
    const auto forget = [&](ValueId id) {
      if (id != kNone && last_use_[id] < done_) recorded_.values.erase(graph_.values[id].key);
    };
    for (const NodeId id : window) {
      std::ranges::for_each(graph_.nodes[id].outputs, forget);
      for (const ValueId operand : flow_.reads(id)) forget(flow_.producer(operand) != kNone ? operand : kNone);
    }
  }

  const Graph& graph_;
  Dataflow flow_;
  const Recording& inputs_;
  const Recorder& recorder_;
  Wanted wanted_;
  std::vector<NodeId> nodes_;
  std::vector<size_t> last_use_;  // For each value, as a position among the nodes.
  size_t done_ = 0;
  Recorded recorded_;
};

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

Recorded record(const Graph& graph, const Recording& inputs, const Recorder& recorder, Wanted wanted) {
  WindowedRun first(graph, inputs, recorder, wanted);
  const bool in_windows = first.can_be_cut();
  if (std::optional<Recorded> recorded = std::move(first).run(in_windows)) return std::move(*recorded);
  return *WindowedRun(graph, inputs, recorder, wanted).run(/*in_windows=*/false);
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
