#include "find/remainder.h"

#include <algorithm>

#include "exec/region_view.h"
#include "find/parts.h"
#include "graph/cut.h"
#include "graph/statistics.h"
#include "reduce/moves.h"

namespace biopsy {
namespace {

std::set<Key> keys_of(const Graph& graph) {
  std::set<Key> keys;
  for (const NodeId id : graph.main().nodes) {
    if (!graph.is_constant(graph.nodes[id])) keys.insert(graph.nodes[id].key);
  }
  return keys;
}

std::vector<ValueId> results_of(const Graph& graph, const std::set<Key>& nodes) {
  std::vector<ValueId> results;
  for (const NodeId id : graph.main().nodes) {
    if (nodes.contains(graph.nodes[id].key)) results.append_range(graph.nodes[id].outputs);
  }
  std::erase(results, kNone);
  return results;
}

/// A NaN would be found again in each node that it reaches.
void forget_non_finite(Case& recorded, const std::vector<ValueId>& values) {
  for (const ValueId id : values) {
    const auto found = recorded.values.find(recorded.graph.values[id].key);
    if (found == recorded.values.end() || !is_float(found->second.tensor.dtype)) continue;
    const Statistics figures = statistics(found->second.tensor);
    if (figures.nans + figures.infinities > 0) recorded.values.erase(found);
  }
}

/// Nothing if no node stays, or if the others cannot do without one of these.
std::optional<Case> without(const Case& recorded, const std::set<Key>& nodes, uint64_t seed) {
  const auto goes = [&](Key key) { return nodes.contains(key); };
  std::vector<Key> staying;
  std::ranges::remove_copy_if(keys_of(recorded.graph), std::back_inserter(staying), goes);
  // No dequantising node is brought back, as it would be for wrong numbers: it may be a culprit.
  const Question of_any_cut = {.sought = {.kinds = {Failure::Kind::kError}}};
  std::optional<Case> rest = moves::keep_nodes(recorded, Dataflow(recorded.graph), staying, of_any_cut, seed);
  return rest && std::ranges::none_of(keys_of(rest->graph), goes) ? rest : std::nullopt;
}

/// A mask holds infinity by design. It is an output only because of the cut, and would pass for a failure there.
std::vector<ValueId> outputs_to_judge(const Case& recorded, const std::set<Key>& own_outputs) {
  std::vector<ValueId> outputs = recorded.graph.main().outputs;
  if (recorded.runner.is_command()) return outputs;
  std::erase_if(outputs, [&](ValueId id) {
    const Key key = recorded.graph.values[id].key;
    const auto found = recorded.values.find(key);
    if (own_outputs.contains(key) || found == recorded.values.end() || !is_float(found->second.tensor.dtype))
      return false;
    const Statistics figures = statistics(found->second.tensor);
    return figures.infinities > 0 && figures.nans == 0;
  });
  return outputs;
}

std::set<Key> with_descendants(const Graph& graph, std::set<Key> nodes) {
  for (const NodeId id : nearest_descendants(Dataflow(graph), results_of(graph, nodes), SIZE_MAX)) {
    nodes.insert(graph.nodes[id].key);
  }
  return nodes;
}

}  // namespace

Remainder::Remainder(std::vector<Case> samples, std::set<Key> own_outputs, bool has_generated_inputs,
                     const Recorder& recorder)
    : own_outputs_(std::move(own_outputs)), has_generated_inputs_(has_generated_inputs) {
  for (Case& sample : samples) {
    sample.file.clear();
    if (sample.stale || !sample.fully_recorded) refresh(sample, recorder);
    Selection selection = whole_region(sample.graph, kMainRegion);
    selection.outputs = outputs_to_judge(sample, own_outputs_);
    if (selection.outputs->empty()) continue;
    if (*selection.outputs != sample.graph.main().outputs) {
      const Dataflow flow(sample.graph);
      selection.entry_points = moves::other_entry_points(flow);
      sample = sample.with(cut(flow, selection));
    }
    samples_.push_back(std::move(sample));
  }
}

std::set<Key> Remainder::nodes() const { return keys_of(samples_[0].graph); }

std::set<Key> Remainder::callers() const {
  const Graph& graph = samples_[0].graph;
  std::set<Key> keys;
  for (const NodeId id : graph.main().nodes) {
    if (!graph.format->facts(graph, graph.nodes[id]).bindings.empty()) keys.insert(graph.nodes[id].key);
  }
  return keys;
}

std::vector<Remainder> Remainder::regions_of(const std::set<Key>& nodes, bool with_entry_points,
                                             const Recorder& recorder) const {
  const Case& outer = samples_[0];
  const Dataflow flow(outer.graph);
  std::set<RegionId> ids;
  if (with_entry_points) ids.insert_range(moves::other_entry_points(flow));
  for (const NodeId id : outer.graph.main().nodes) {
    if (!nodes.contains(outer.graph.nodes[id].key)) continue;
    for (const Binding& binding : flow.facts(id).bindings) ids.insert(binding.region);
  }
  std::vector<Remainder> regions;
  for (const RegionId id : ids) {
    std::optional<Case> region = moves::region_alone(outer, flow, id, recorder);
    if (!region) continue;
    const bool is_real = !has_generated_inputs_ && !region->stale && flow.caller(id) != kNone;
    Remainder part({std::move(*region)}, own_outputs_, !is_real, recorder);
    if (!part.is_empty()) regions.push_back(std::move(part));
  }
  return regions;
}

Remainder::Cut Remainder::cut_out(const std::set<Key>& culprits, bool opens_entry_points, const Recorder& recorder) {
  Cut result = {.regions = regions_of(culprits, opens_entry_points, recorder)};
  std::vector<Case> rests;
  for (Case& sample : samples_) {
    if (opens_entry_points) sample = sample.with(compact(sample.graph));
    forget_non_finite(sample, results_of(sample.graph, culprits));
    std::optional<Case> rest = without(sample, culprits, recorder.seed);
    if (!rest) rest = without(sample, with_descendants(sample.graph, culprits), recorder.seed);
    const size_t left = rest ? keys_of(rest->graph).size() : 0;
    result.lost_nodes = std::max(result.lost_nodes, keys_of(sample.graph).size() - culprits.size() - left);
    if (!rest) continue;
    has_generated_inputs_ = has_generated_inputs_ || rest->stale;
    rests.push_back(std::move(*rest));
  }
  *this = Remainder(std::move(rests), own_outputs_, has_generated_inputs_, recorder);
  return result;
}

}  // namespace biopsy
