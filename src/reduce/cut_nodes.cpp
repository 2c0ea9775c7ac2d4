// The moves that choose a set of the main region's nodes, and feed its border from the recording.
#include <algorithm>
#include <unordered_set>

#include "cut/selection.h"
#include "exec/inputs.h"
#include "graph/edit.h"
#include "graph/validity.h"
#include "oracle/rounding.h"
#include "reduce/moves.h"

namespace biopsy::moves {

namespace {

/// A cut makes an output of each result that it does not read. A runtime treats a side result that nobody wants in a
/// way of its own, so one that `flow`'s graph had no use for stays unused.
Graph without_unused_results(const Dataflow& flow, Graph part) {
  const Graph& graph = flow.graph();
  const auto is_used = [&](ValueId id) {
    return id != kNone && (!flow.readers(id).empty() || flow.output_position(id) != kNone);
  };
  std::unordered_set<Key> unused;
  for (const NodeId node : graph.main().nodes) {
    const std::vector<ValueId>& results = graph.nodes[node].outputs;
    if (std::ranges::none_of(results, is_used)) continue;
    for (const ValueId id : results) {
      if (id != kNone && !is_used(id)) unused.insert(graph.values[id].key);
    }
  }
  Selection selection = whole_region(part, kMainRegion);
  if (std::erase_if(*selection.outputs, [&](ValueId id) { return unused.contains(part.values[id].key); }) == 0)
    return part;
  const Dataflow part_flow(part);
  selection.entry_points = other_entry_points(part_flow);
  return cut(part_flow, selection);
}

bool is_alike_in_all_runs(const Case& recorded, Key key) {
  const auto content = [&](const Recording& run) { return fingerprint(run.at(key).tensor, /*by_content=*/true); };
  return std::ranges::all_of(recorded.earlier, [&](const Recording& run) {
    return run.contains(key) && content(run) == content(recorded.values);
  });
}

/// An invalid model gives no recording, and inference may stop short in it. A runtime checks names before types, so
/// any type will do for a value that has none.
Graph defect_alone(const Dataflow& flow, const Defect& defect) {
  Selection selection = {.nodes = defect.nodes, .inputs = defect.values};
  if (defect.nodes.empty()) selection.outputs = {defect.values.back()};
  Graph part = cut(flow, selection);
  if (part.main().outputs.empty()) part.main().outputs = {part.nodes.back().output(0)};
  std::erase(part.main().outputs, kNone);
  for (const ValueId id : part.main().inputs) {
    Type& type = part.values[id].type;
    if (!type.is_data()) type = Type::tensor(DType::kFloat32, {1});
  }
  restore_defects(flow.graph(), part);
  return part;
}

class Halving final : public ProposalCursor {
 public:
  explicit Halving(Search& search) : search_(search) {}

  bool is_over() const override { return half_ == std::tuple_size_v<decltype(halves_of({}))>; }
  std::optional<Case> propose() const override {
    const std::vector<Key> nodes = node_keys(search_);
    return nodes.size() > 1 ? keep_nodes(search_, halves_of(nodes)[half_]) : std::nullopt;
  }
  void advance(bool is_accepted) override { half_ = is_accepted ? 0 : half_ + 1; }
  std::unique_ptr<ProposalCursor> copy() const override { return std::make_unique<Halving>(*this); }

 private:
  Search& search_;
  size_t half_ = 0;
};

}  // namespace

std::optional<Case> fed(Case subject, uint64_t seed) {
  if (subject.is_fed()) return subject;
  for (Recording* run : subject.runs()) {
    if (!complete_inputs(subject.graph, *run, seed)) return std::nullopt;
  }
  subject.stale = true;
  return subject;
}

std::vector<RegionId> other_entry_points(const Dataflow& flow) {
  std::vector<RegionId> entries = flow.entry_points();
  std::erase(entries, kMainRegion);
  return entries;
}

std::vector<Key> node_keys(Search& search, RegionId region) {
  const Dataflow& flow = search.flow();
  std::vector<Key> keys;
  for (const NodeId id : flow.topological_order(region)) {
    if (!flow.graph().is_constant(flow.graph().nodes[id])) keys.push_back(flow.graph().nodes[id].key);
  }
  return keys;
}

std::optional<Case> keep_nodes(Search& search, std::span<const Key> keys, Shapes shapes) {
  std::optional<Case> part =
      keep_nodes(search.base(), search.flow(), keys, search.target(), search.recorder().seed, shapes);
  return part && part->graph.node_count() < search.base().graph.node_count() ? part : std::nullopt;
}

std::optional<Case> keep_nodes(const Case& recorded, const Dataflow& flow, std::span<const Key> keys,
                               const Question& target, uint64_t seed, Shapes shapes) {
  const Graph& graph = recorded.graph;
  const std::unordered_set<Key> wanted(keys.begin(), keys.end());
  Selection selection = {.nodes = graph.main().nodes, .entry_points = other_entry_points(flow)};
  std::erase_if(selection.nodes, [&](NodeId id) { return !wanted.contains(graph.nodes[id].key); });
  const bool seeks_numbers = target.seeks(Failure::Kind::kMismatch);
  add_helpers(flow, selection, [&](ValueId id) {
    const Value& value = graph.values[id];
    // A runtime quantises a float constant again in its own way, which can make other wrong numbers.
    const bool is_unpacked =
        flow.stage(id) == Stage::kConstant && flow.producer(id) != kNone && dequantizes(flow, flow.producer(id));
    if (seeks_numbers && is_unpacked) return true;
    if (recorded.values.contains(value.key) && value.type.is_data()) return false;
    // Without a recording, a shape cannot be made up, nor can a value whose own shape is unknown.
    return flow.stage(id) != Stage::kData || !value.type.is_data() ||
           (value.type.kind == Type::Kind::kTensor && !value.type.dims);
  });
  if (selection.nodes.empty()) return std::nullopt;
  Graph part = without_unused_results(flow, cut(flow, selection));

  std::unordered_set<Key> derived;  // A runtime would have folded these, so they must not become inputs.
  for (const NodeId node : selection.nodes) {
    for (const ValueId id : flow.reads(node)) {
      const bool is_folded =
          shapes == Shapes::kFed ? flow.stage(id) == Stage::kConstant : flow.stage(id) != Stage::kData;
      if (is_folded) derived.insert(graph.values[id].key);
    }
  }
  for (const ValueId id : part.required_inputs()) {
    const Key key = part.values[id].key;
    const auto found = recorded.values.find(key);
    if (!derived.contains(key) || found == recorded.values.end()) continue;
    if (part.values[id].type.kind == Type::Kind::kTensor && is_alike_in_all_runs(recorded, key)) {
      freeze(part, kMainRegion, id, found->second.tensor);
    }
  }
  restore_defects(graph, part);
  return fed(recorded.with(std::move(part)), seed);
}

void isolate_defect(Search& search) {
  constexpr size_t kMostTried = 4;  // A runtime stops at the first that it minds.
  std::vector<Defect> defects = find_defects(search.best().graph);
  if (defects.empty()) return;
  search.set_stage("trying what makes the model invalid");
  const uint64_t seed = search.recorder().seed;
  // A failure that does not need the defect gets a valid repro.
  Graph repaired = compact(search.base().graph, other_entry_points(search.flow()));
  if (find_defects(repaired).empty() && search.accepts(fed(search.base().with(std::move(repaired)), seed))) return;
  defects = find_defects(search.base().graph);
  std::erase_if(defects, [](const Defect& defect) { return defect.region != kMainRegion; });
  search.first_accepted(std::min(defects.size(), kMostTried), [&](size_t i) {
    return fed(search.base().with(defect_alone(search.flow(), defects[i])), seed);
  });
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

std::array<std::span<const Key>, 3> halves_of(std::span<const Key> nodes) {
  const size_t half = (nodes.size() + 1) / 2;
  return {nodes.first(half), nodes.last(half), nodes.subspan((nodes.size() - half) / 2, half)};
}

void halve(Search& search) {
  search.set_stage("halving");
  Halving halving(search);
  search.follow(halving);
}

void remove_nodes(Search& search) {
  search.set_stage("removing nodes");
  // A node that had to stay may become removable once a later one is gone.
  size_t before = 0;
  do {
    before = search.depth();
    sweep(search, node_keys(search), [&](std::span<const Key> /*removed*/, const std::vector<Key>& remaining) {
      return keep_nodes(search, remaining);
    });
  } while (search.depth() > before);
}

void feed_shapes(Search& search) {
  const Dataflow& flow = search.flow();
  std::vector<Key> of_shapes;
  for (const NodeId id : flow.topological_order(kMainRegion)) {
    const Node& node = flow.graph().nodes[id];
    if (node.output(0) != kNone && flow.stage(node.output(0)) == Stage::kShape) of_shapes.push_back(node.key);
  }
  if (of_shapes.empty()) return;
  search.set_stage("feeding shapes");
  sweep(search, of_shapes, [&](std::span<const Key> removed, const std::vector<Key>& /*remaining*/) {
    std::vector<Key> kept = node_keys(search);
    std::erase_if(kept, [&](Key key) { return std::ranges::contains(removed, key); });
    return keep_nodes(search, kept, Shapes::kFed);
  });
}

void drop_outputs(Search& search) {
  search.set_stage("dropping outputs");
  std::vector<Key> outputs;
  for (const ValueId id : search.flow().graph().main().outputs) outputs.push_back(search.base().graph.values[id].key);
  sweep(search, outputs,
        [&](std::span<const Key> /*removed*/, const std::vector<Key>& remaining) -> std::optional<Case> {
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
          selection.entry_points = other_entry_points(flow);
          return search.base().with(cut(flow, selection));
        });
}

void drop_entry_points(Search& search) {
  search.set_stage("dropping entry points");
  const auto index_of = [&](RegionId id) { return static_cast<Key>(search.flow().graph().regions[id].index); };
  std::vector<Key> entries;
  for (const RegionId id : other_entry_points(search.flow())) entries.push_back(index_of(id));
  sweep(search, entries, [&](std::span<const Key> removed, const std::vector<Key>& /*remaining*/) {
    std::vector<RegionId> kept = other_entry_points(search.flow());
    std::erase_if(kept, [&](RegionId id) { return std::ranges::contains(removed, index_of(id)); });
    return search.base().with(compact(search.base().graph, kept));
  });
}

}  // namespace biopsy::moves
