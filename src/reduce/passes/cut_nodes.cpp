// The passes that choose a set of the main region's nodes, and feed its border from the recording.
#include <algorithm>
#include <unordered_set>

#include "cut/selection.h"
#include "graph/edit.h"
#include "reduce/passes/passes.h"

namespace biopsy::passes {

std::vector<Key> node_keys(Search& search, RegionId region) {
  const Dataflow& flow = search.flow();
  std::vector<Key> keys;
  for (const NodeId id : flow.topological_order(region)) {
    if (!flow.graph().is_constant(flow.graph().nodes[id])) keys.push_back(flow.graph().nodes[id].key);
  }
  return keys;
}

std::optional<Candidate> keep_nodes(Search& search, std::span<const Key> keys) {
  const Dataflow& flow = search.flow();
  const Candidate& best = search.best();
  const Graph& graph = best.graph;
  const std::unordered_set<Key> wanted(keys.begin(), keys.end());
  Selection selection = {.nodes = graph.main().nodes};
  std::erase_if(selection.nodes, [&](NodeId id) { return !wanted.contains(graph.nodes[id].key); });
  // Without a recording, a shape cannot be made up, nor can a value whose own shape is unknown.
  add_helpers(flow, selection, [&](ValueId id) {
    const Value& value = graph.values[id];
    if (best.values.contains(value.key) && value.type.is_data()) return false;
    return flow.stage(id) != Stage::kData || !value.type.is_data() ||
           (value.type.kind == Type::Kind::kTensor && !value.type.dims);
  });
  if (selection.nodes.empty()) return std::nullopt;
  Graph part = cut(flow, selection);
  if (part.node_count() >= graph.node_count()) return std::nullopt;

  std::unordered_set<Key> derived;  // A runtime would have folded these, so they must not become inputs.
  for (const NodeId node : selection.nodes) {
    for (const ValueId id : flow.reads(node)) {
      if (flow.stage(id) != Stage::kData) derived.insert(graph.values[id].key);
    }
  }
  for (const ValueId id : part.required_inputs()) {
    const Key key = part.values[id].key;
    const auto found = best.values.find(key);
    if (derived.contains(key) && found != best.values.end() && part.values[id].type.kind == Type::Kind::kTensor) {
      freeze(part, kMainRegion, id, found->second.tensor);
    }
  }
  std::optional<Candidate> candidate = make_candidate(std::move(part), best.values, search.recorder().seed);
  if (candidate) candidate->fully_recorded = best.fully_recorded;
  return candidate;
}

void guess(Search& search, const std::vector<Key>& suspects) {
  constexpr size_t kMostSuspects = 4;  // A message that names more says little.
  if (suspects.empty() || suspects.size() > kMostSuspects) return;
  search.set_stage("trying the suspects");
  constexpr std::array kRadii = {0, 1, 2, 4};
  search.first_accepted(kRadii.size(), [&](size_t i) {
    const Dataflow& flow = search.flow();
    std::vector<Key> keys;
    for (const NodeId id : flow.graph().main().nodes) {
      if (!std::ranges::contains(suspects, flow.graph().nodes[id].key)) continue;
      for (const NodeId near : neighbourhood(flow, id, kRadii[i])) keys.push_back(flow.graph().nodes[near].key);
    }
    return keep_nodes(search, keys);
  });
}

void halve(Search& search) {
  search.set_stage("halving");
  for (std::vector<Key> keys = node_keys(search); keys.size() > 1; keys = node_keys(search)) {
    const size_t half = (keys.size() + 1) / 2;
    const std::array starts = {size_t{0}, keys.size() - half, (keys.size() - half) / 2};
    const auto propose = [&](size_t i) { return keep_nodes(search, std::span(keys).subspan(starts[i], half)); };
    if (!search.first_accepted(starts.size(), propose)) return;
  }
}

void remove_nodes(Search& search) {
  search.set_stage("removing nodes");
  // A node that had to stay may become removable once a later one is gone.
  for (uint64_t before = UINT64_MAX; before != search.acceptances();) {
    before = search.acceptances();
    sweep(search, node_keys(search), [&](std::span<const Key> /*removed*/, const std::vector<Key>& remaining) {
      return keep_nodes(search, remaining);
    });
  }
}

void drop_outputs(Search& search) {
  search.set_stage("dropping outputs");
  std::vector<Key> outputs;
  for (const ValueId id : search.flow().graph().main().outputs) outputs.push_back(search.best().graph.values[id].key);
  sweep(search, outputs,
        [&](std::span<const Key> /*removed*/, const std::vector<Key>& remaining) -> std::optional<Candidate> {
          const Dataflow& flow = search.flow();
          const Graph& graph = flow.graph();
          const auto stays = [&](ValueId id) { return std::ranges::contains(remaining, graph.values[id].key); };
          const auto is_used = [&](ValueId id) { return id != kNone && (stays(id) || !flow.readers(id).empty()); };
          std::vector<ValueId> kept;
          for (const ValueId id : graph.main().outputs) {
            if (stays(id)) kept.push_back(id);
            if (flow.producer(id) != kNone && std::ranges::none_of(graph.nodes[flow.producer(id)].outputs, is_used))
              return std::nullopt;
          }
          if (kept.empty()) return std::nullopt;
          Selection selection = whole_region(graph, kMainRegion);
          selection.outputs = kept;
          return Candidate{cut(flow, selection), search.best().values, false, search.best().fully_recorded};
        });
}

}  // namespace biopsy::passes
