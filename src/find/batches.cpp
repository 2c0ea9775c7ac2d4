#include "find/batches.h"

#include <algorithm>
#include <unordered_set>

#include "graph/cut.h"

namespace biopsy {
namespace {

/// A batch has to fit in memory twice, and to run within the timeout in a slow reference.
constexpr size_t kMostParts = 128;
constexpr uint64_t kMostBytes = 128 << 20;

/// Parts share a batch only if one tolerance suits them all.
using Family = std::tuple<Arithmetic::Floats, bool, bool>;

struct Batch {
  Family family;
  std::vector<size_t> members;
  std::unordered_set<ValueId> made;
  std::unordered_set<ValueId> fed;
  uint64_t bytes = 0;

  /// Neither may compute what the other is fed, or one's error would reach the other.
  bool has_room_for(const Batch& part) const {
    return family == part.family && members.size() < kMostParts && bytes + part.bytes <= kMostBytes &&
           std::ranges::none_of(
               part.fed, [&](ValueId id) { return made.contains(id); }) &&
           std::ranges::none_of(part.made, [&](ValueId id) { return fed.contains(id); });
  }

  void take(const Batch& part) {
    members.append_range(part.members);
    made.insert_range(part.made);
    fed.insert_range(part.fed);
    bytes += part.bytes;
  }
};

/// Nothing if an operand was not recorded.
std::optional<Batch> batch_of(const Case& whole, const Dataflow& flow, const Part& part, size_t position) {
  const Arithmetic arithmetic = arithmetic_of(flow, part);
  Batch batch = {.family = {arithmetic.floats, arithmetic.quantized_nodes > 0, arithmetic.quantizes_on_the_fly},
                 .members = {position}};
  for (const NodeId node : part.nodes) batch.made.insert_range(whole.graph.nodes[node].outputs);
  for (const NodeId node : part.nodes) {
    for (const ValueId id : flow.reads(node)) {
      if (batch.made.contains(id)) continue;
      const auto datum = known_value(whole.graph.values[id], whole.values);
      if (!datum && flow.stage(id) != Stage::kConstant) return std::nullopt;
      batch.bytes += datum ? datum->tensor.byte_size() : 0;
      batch.fed.insert(id);
    }
  }
  return batch;
}

}  // namespace

Arithmetic arithmetic_of(const Dataflow& flow, const Part& part) {
  Arithmetic result;
  for (const NodeId node : part.nodes) result = coarser(result, arithmetic_of(flow, node));
  return result;
}

Case side_by_side(const Case& whole, const Dataflow& flow, const std::vector<const Part*>& parts) {
  Selection selection = {.outputs = std::vector<ValueId>{}};
  std::unordered_set<NodeId> seen;
  for (const Part* part : parts) {
    std::ranges::copy_if(part->nodes, std::back_inserter(selection.nodes),
                         [&](NodeId id) { return seen.insert(id).second; });
    selection.outputs->append_range(part->outputs);
  }
  add_helpers(flow, selection, [&](ValueId value) { return flow.stage(value) == Stage::kConstant; });
  return whole.with(cut(flow, selection));
}

Batches gather_batches(const Case& whole, const Dataflow& flow, const std::vector<Part>& parts) {
  Batches result;
  std::vector<Batch> batches;
  std::vector<size_t> open;  // Those that are not full.
  for (size_t i = 0; i < parts.size(); ++i) {
    std::optional<Batch> alone = batch_of(whole, flow, parts[i], i);
    if (!alone) continue;
    const auto found = std::ranges::find_if(open, [&](size_t batch) { return batches[batch].has_room_for(*alone); });
    if (found == open.end()) {
      open.push_back(batches.size());
      batches.push_back(std::move(*alone));
      continue;
    }
    batches[*found].take(*alone);
    if (batches[*found].members.size() == kMostParts) open.erase(found);
  }
  for (Batch& batch : batches) result.push_back(std::move(batch.members));
  return result;
}

}  // namespace biopsy
