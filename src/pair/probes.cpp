#include "pair/probes.h"

#include <algorithm>
#include <set>

#include "exec/window_sizes.h"
#include "graph/cut.h"

namespace biopsy::conversion {
namespace {

/// A batch's inputs are in memory while they are recoded.
constexpr uint64_t kMostBytes = 256 << 20;

Probe joined(std::span<const Probe> probes, std::span<const size_t> members) {
  Probe all;
  for (const size_t member : members) {
    all.nodes.append_range(probes[member].nodes);
    all.faces.append_range(probes[member].faces);
    all.feeds.append_range(probes[member].feeds);
  }
  std::ranges::sort(all.nodes);
  all.nodes.erase(std::ranges::unique(all.nodes).begin(), all.nodes.end());
  return all;
}

Graph graph_of(const Pair& pair, const Probe& probe) {
  return cut(pair.converted.flow, {.nodes = probe.nodes, .outputs = probe.faces});
}

Recording inputs_of(const Pair& pair, const Probe& probe, const Recording& recording) {
  Recording inputs;
  for (const auto& [entry, original, order] : probe.feeds) {
    const Value& source = pair.original.value(original);
    const Value& target = pair.converted.value(entry);
    const auto [fed, is_new] = inputs.emplace(target.key, recording.at(source.key));
    Datum& datum = fed->second;
    if (!is_new || datum.kind != Datum::Kind::kTensor) continue;
    const std::optional<Coding> from = declared_coding(source);
    const std::optional<Coding>& to = pair.families.coding(entry);
    datum = from && to ? Datum{.tensor = recoded(datum.tensor, *from, *to)} : retyped(datum, source, target);
    datum.tensor = order.apply(datum.tensor);
  }
  return inputs;
}

struct Batch {
  std::vector<size_t> members;
  std::set<ValueId> made;
  std::set<ValueId> fed;
  uint64_t bytes = 0;
  size_t nodes = 0;

  /// Neither may compute what the other is fed.
  bool has_room_for(const Batch& more) const {
    const auto is_made = [&](ValueId id) { return made.contains(id); };
    const auto is_fed = [&](ValueId id) { return fed.contains(id); };
    if (bytes + more.bytes > kMostBytes || nodes + more.nodes > kMostNodesAtOnce) return false;
    return std::ranges::none_of(more.fed, is_made) && std::ranges::none_of(more.made, is_fed);
  }

  void take(const Batch& more) {
    members.append_range(more.members);
    made.insert_range(more.made);
    fed.insert_range(more.fed);
    bytes += more.bytes;
    nodes += more.nodes;
  }
};

std::vector<Batch> batches_of(const Pair& pair, std::span<const Probe> probes) {
  std::vector<Batch> batches;
  for (size_t i = 0; i < probes.size(); ++i) {
    Batch alone = {.members = {i}, .nodes = probes[i].nodes.size()};
    for (const NodeId node : probes[i].nodes) alone.made.insert_range(pair.converted.graph().nodes[node].outputs);
    for (const auto& [entry, original, order] : probes[i].feeds) {
      alone.fed.insert(entry);
      if (const Tensor* tensor = pair.original.first_tensor(original)) alone.bytes += tensor->byte_size();
    }
    const auto found = std::ranges::find_if(batches, [&](const Batch& batch) { return batch.has_room_for(alone); });
    if (found == batches.end()) {
      batches.push_back(std::move(alone));
    } else {
      found->take(alone);
    }
  }
  return batches;
}

}  // namespace

Probe probe_of(const Pair& pair, const Links& links, std::span<const ValueId> roots) {
  Cone cone = converted_cone(pair, links, roots, Follow::kEverything);
  Probe probe = {.nodes = std::move(cone.nodes)};
  for (const ValueId entry : cone.border) {
    const Link& link = links.at(pair.families.root(entry));
    probe.feeds.push_back({entry, link.original, link.order});
  }
  for (const ValueId root : roots) probe.faces.push_back(pair.families.face(root));
  return probe;
}

Probed run_probes(const Pair& pair, std::span<const Probe> probes, std::span<const Recording> recordings) {
  Probed probed = {std::vector<Recording>(recordings.size()), std::vector<std::optional<Failure>>(probes.size())};
  std::mutex mutex;
  const std::function<void(std::span<const size_t>)> run_or_split = [&](std::span<const size_t> members) {
    const Probe all = joined(probes, members);
    const Series series = {recordings.size(), [&](size_t i) { return inputs_of(pair, all, recordings[i]); },
                           [&](size_t i, Recording results) {
                             const std::scoped_lock lock(mutex);
                             probed.results[i].merge(results);
                           }};
    const std::optional<Failure> failure = pair.run(pair.converted, graph_of(pair, all), series);
    if (members.size() == 1) {
      probed.failures[members[0]] = failure;
    } else if (failure) {
      run_or_split(members.first(members.size() / 2));
      run_or_split(members.subspan(members.size() / 2));
    }
  };
  const std::vector<Batch> batches = batches_of(pair, probes);
  pair.checker.in_parallel(batches.size(), [&](size_t i) { run_or_split(batches[i].members); });
  return probed;
}

Case case_of(const Pair& pair, const Probe& probe, const Recording& recording) {
  return {graph_of(pair, probe), inputs_of(pair, probe, recording), pair.converted.model.runner};
}

}  // namespace biopsy::conversion
