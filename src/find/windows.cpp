#include "find/windows.h"

#include <algorithm>

#include "data/state.h"
#include "exec/variations.h"
#include "exec/window_sizes.h"
#include "find/parts.h"
#include "find/witnesses.h"
#include "reduce/moves.h"

namespace biopsy {
namespace {

/// For each node in `order`, the bytes of its results.
std::vector<uint64_t> result_bytes(const Dataflow& flow, const std::vector<NodeId>& order, const Recording& inputs) {
  WindowSizes sizes(flow, /*counts_results=*/true);
  std::vector<uint64_t> bytes;
  bytes.reserve(order.size());
  for (const NodeId id : order) bytes.push_back(sizes.estimate(id, inputs));
  return bytes;
}

/// Each starts with the last few nodes of the one before, so that a short pattern lies whole in some window.
std::vector<std::vector<Key>> windows_of(const Dataflow& flow, const Recording& inputs) {
  constexpr uint64_t kWindows = 24;
  constexpr size_t kOverlap = 8;
  std::vector<NodeId> order = running_order(flow);
  std::erase_if(order, [&](NodeId id) { return only_prepares_constants(flow, id); });
  std::vector<uint64_t> sizes = result_bytes(flow, order, inputs);
  const uint64_t most_bytes = std::ranges::fold_left(sizes, flow.graph().constant_bytes(), std::plus()) / kWindows + 1;
  for (auto&& [size, id] : std::views::zip(sizes, order)) size += weight_bytes(flow, id);

  std::vector<std::vector<Key>> windows;
  for (size_t next = 0; next < order.size();) {
    size_t start = next;
    for (uint64_t bytes = 0; start > 0 && next - start < kOverlap; --start) {
      bytes += sizes[start - 1];
      if (bytes > most_bytes / 2) break;
    }
    for (uint64_t bytes = 0; next < order.size() && bytes < most_bytes; ++next) bytes += sizes[next];
    std::vector<Key>& window = windows.emplace_back();
    for (size_t i = start; i < next; ++i) window.push_back(flow.graph().nodes[order[i]].key);
  }
  return windows;
}

constexpr uint64_t kLight = 4 << 20;  // Loads as quickly as a process starts.

/// A half, or else the nodes without heavy weights.
std::optional<Case> failing_part(Checker& checker, const Case& recorded, const Question& sought) {
  const Dataflow flow(recorded.graph);
  std::vector<Key> nodes;
  std::vector<Key> light;
  for (const NodeId id : running_order(flow)) {
    nodes.push_back(recorded.graph.nodes[id].key);
    if (weight_bytes(flow, id) < kLight / 4) light.push_back(nodes.back());
  }
  std::vector<std::span<const Key>> choices(std::from_range, moves::halves_of(nodes));
  choices.emplace_back(light);
  for (const std::span<const Key> kept : choices) {
    std::optional<Case> part = moves::keep_nodes(recorded, flow, kept, sought, checker.recorder().seed);
    if (!part || part->graph.node_count() >= recorded.graph.node_count()) continue;
    if (checker.ask_afresh(sought.about(*part)).is_same()) return part;
  }
  return std::nullopt;
}

/// Measuring noise copies the weights four times for each check, so they go first. Nothing if no part fails.
std::optional<Case> lighter_part(Checker& checker, Case window, const Question& sought) {
  Recorder recorder = checker.recorder();
  recorder.runner = hurried(recorder.runner, window.graph, !arithmetic_of(Dataflow(window.graph)).is_quantized());
  refresh(window, recorder);
  std::optional<Case> part;
  while (window.fully_recorded && window.graph.constant_bytes() > kLight) {
    const std::optional<Case> smaller = failing_part(checker, window, sought);
    if (!smaller) break;
    part = window = *smaller;
  }
  return part;
}

/// Under the measured tolerance, and with the reference as it is.
std::optional<Fails> confirm_window(Checker& checker, Case part, const Question& open, const Question& sought) {
  part.forget_results();
  Question exact = open.about(std::move(part));
  exact.sought.kinds = sought.sought.kinds;
  Judgement seen = checker.ask(exact);
  if (!seen.is_same() || seen.signature != sought.sought.signature) return std::nullopt;
  return Fails{.question = std::move(exact), .judgement = std::move(seen), .changes_outputs = true};
}

}  // namespace

bool has_large_values(const Case& subject) {
  constexpr uint64_t kLarge = 1 << 30;
  const Dataflow flow(subject.graph);
  return std::ranges::fold_left(result_bytes(flow, running_order(flow), subject.values), uint64_t{0}, std::plus()) >
         kLarge;
}

std::optional<Fails> find_failing_window(Checker& checker, const Fails& suspected, const Question& open) {
  const Case& whole = suspected.question.subject;
  const Failure::Kind kind = suspected.judgement.failure->kind;
  Case walked = whole.with(whole.graph);
  const Dataflow flow(walked.graph);
  // A window has no state of its own, and its outputs may hold infinity by design.
  if (was_stopped(*suspected.judgement.failure) || kind == Failure::Kind::kNonFinite || declares_state(flow))
    return std::nullopt;
  if (suspected.judgement.reference_ran && is_interpreter(*open.other_side(), *whole.graph.format)) return std::nullopt;
  walked.recorded_by.clear();
  Question sought = suspected.target();
  sought.sought.margin = 1;
  const std::vector<std::vector<Key>> windows = windows_of(flow, walked.values);
  checker.set_stage("walking through it", windows.size());
  for (const std::vector<Key>& nodes : windows) {
    std::optional<Case> window = moves::keep_nodes(walked, flow, nodes, sought, checker.recorder().seed);
    if (!window) return std::nullopt;
    const Judgement seen = checker.ask_afresh(sought.about(*window));
    if (seen.is_same()) {
      const std::optional<Case> part = lighter_part(checker, *window, sought);
      if (auto finding = part ? confirm_window(checker, *part, open, sought) : std::nullopt) return finding;
      if (auto finding = confirm_window(checker, *window, open, sought)) return finding;
    }
    const Arrays& results = seen.expected.empty() ? seen.actual : seen.expected;
    if (results.empty()) return std::nullopt;
    add_outputs(window->graph, results, walked.values);
    apply_types(walked.graph, walked.values, /*pin=*/false);
  }
  return std::nullopt;
}

}  // namespace biopsy
