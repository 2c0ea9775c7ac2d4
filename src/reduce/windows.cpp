#include "reduce/windows.h"

#include <algorithm>

#include "reduce/moves/moves.h"

namespace biopsy {
namespace {

/// Of the weights that the node reads, directly or through one that prepares them.
uint64_t weight_bytes(const Dataflow& flow, NodeId node) {
  uint64_t bytes = 0;
  for (const ValueId id : flow.reads(node)) {
    const Value& value = flow.graph().values[id];
    if (flow.stage(id) != Stage::kConstant) continue;
    const auto shape = value.type.static_shape();
    if (value.data) {
      bytes += value.data->byte_size();
    } else if (shape) {
      bytes += storage_size(value.type.dtype, element_count(*shape));
    }
  }
  return bytes;
}

/// Each starts with the last few nodes of the one before, so that a short pattern lies whole in some window.
std::vector<std::vector<Key>> windows_of(const Dataflow& flow) {
  constexpr uint64_t kWindows = 24;
  constexpr size_t kOverlap = 8;
  const Graph& graph = flow.graph();
  std::vector<NodeId> order = running_order(flow);
  std::erase_if(order, [&](NodeId id) { return only_prepares_constants(flow, id); });
  const uint64_t most_bytes = graph.constant_bytes() / kWindows;
  std::vector<std::vector<Key>> windows;
  for (size_t next = 0; next < order.size();) {
    size_t start = next;
    for (uint64_t bytes = 0; start > 0 && next - start < kOverlap; --start) {
      bytes += weight_bytes(flow, order[start - 1]);
      if (bytes > most_bytes / 2) break;
    }
    for (uint64_t bytes = 0; next < order.size() && bytes < most_bytes; ++next)
      bytes += weight_bytes(flow, order[next]);
    std::vector<Key>& window = windows.emplace_back();
    for (size_t i = start; i < next; ++i) window.push_back(graph.nodes[order[i]].key);
  }
  return windows;
}

}  // namespace

bool is_large(const Graph& graph) {
  constexpr uint64_t kLarge = 256 << 20;  // Below this, starting processes takes longer than copying weights.
  return graph.constant_bytes() > kLarge;
}

std::optional<Finding> find_failing_window(Checker& checker, const Finding& whole, const Criterion& open) {
  Case walked = whole.subject.with(whole.subject.graph);
  const Dataflow flow(walked.graph);
  Criterion sought = locked_on(whole.criterion, whole.judgement);
  sought.margin = 1;
  const std::vector<std::vector<Key>> windows = windows_of(flow);
  checker.set_stage("walking through it", windows.size());
  for (const std::vector<Key>& nodes : windows) {
    std::optional<Case> window = moves::keep_nodes(walked, flow, nodes, sought, checker.recorder().seed);
    if (!window) return std::nullopt;
    window->stale = true;
    const Judgement seen = checker.examine(*window, sought);
    if (seen.is_same()) {
      Criterion exact = open;
      exact.kinds = sought.kinds;
      Judgement confirmed = checker.check(*window, exact);
      if (confirmed.is_same() && confirmed.signature == seen.signature) {
        return Finding{.subject = std::move(*window), .criterion = open, .judgement = std::move(confirmed)};
      }
    }
    const Arrays& results = seen.expected.empty() ? seen.actual : seen.expected;
    if (results.empty()) return std::nullopt;
    add_outputs(window->graph, results, walked.values);
    apply_types(walked.graph, walked.values, /*pin=*/false);
  }
  return std::nullopt;
}

}  // namespace biopsy
