#include "measure/locate.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <ranges>
#include <unordered_set>

#include "base/parallel.h"
#include "base/text.h"
#include "cut/piece.h"
#include "graph/print.h"
#include "measure/prefix_search.h"
#include "run/region_view.h"

namespace biopsy {
namespace {

using Row = CompareReport::Node;

/// Of the tolerance. Drift that exposing values has only nudged back inside it stays well above this.
constexpr double kCuredShare = 0.1;

/// With the types that cuts need, but with free sizes left free, as a bug may need them to be.
Graph typed_by(Graph graph, const Recording& recorded) {
  apply_types(graph, recorded, /*pin=*/false);
  return graph;
}

class Locator {
 public:
  Locator(const Graph& graph, const Comparison& comparison) : graph_(graph), comparison_(comparison) {}

  Located run(const Recording& inputs, bool model_is_wrong) && {
    if (comparison_.progress) comparison_.progress({"recording", comparison_.reference.spec().to_string()});
    const Recorder recorder = {&comparison_.reference, comparison_.seed, comparison_.timeout_seconds};
    const RegionView main = view_main(graph_, inputs, recorder);
    for_each_view(main, recorder, [&](const RegionView& view, const Dataflow& flow) { add_region(view, flow); });
    if (model_is_wrong && !main.problem && !first_sought(0, rows().size())) {
      const Graph typed = typed_by(graph_, main.values);
      result_.drifts = search(Dataflow(typed), main.values).drifts;
    }
    name_first();
    return std::move(result_);
  }

 private:
  struct Group {
    Key culprit = 0;
    std::vector<Key> members;
  };

  std::vector<Row>& rows() { return result_.location.nodes; }
  size_t position_of(Key node) const { return std::ranges::find(keys_, node) - keys_.begin(); }

  std::optional<size_t> first_sought(size_t start, size_t end) {
    for (size_t i = start; i < end; ++i) {
      if (comparison_.is_sought(rows()[i].failure, rows()[i].own)) return i;
    }
    return std::nullopt;
  }

  void measure_piece(const RegionView& view, const Dataflow& flow, NodeId node, Row& row) const {
    if (const auto obstacle = obstacle_to_piece(flow, node)) {
      row.note = view.values.empty() || view.problem ? "its region is not fully recorded" : *obstacle;
      return;
    }
    const Graph piece = cut_part(flow, {node});
    PartResult result = try_part(piece, view.values, comparison_.tolerance_for(piece), comparison_);
    if (result.failure && only_prepares_constants(flow, node)) {
      row.note = "it only prepares a constant, and is part of each piece that reads that";
      return;
    }
    row.failure = std::move(result.failure);
    row.note = row.failure ? "alone, the runner " + describe(*row.failure) : result.note;
    if (result.deviation && has_random_node(Dataflow(piece))) {
      row.note = "its results are random";
    } else {
      row.own = std::move(result.deviation);
    }
  }

  std::vector<Row> measure(const RegionView& view, const Dataflow& flow, const std::vector<NodeId>& nodes) const {
    const Graph& graph = view.graph;
    // A runner that fails would only do so again, once per step of a bisection.
    const bool can_run = !comparison_.seeks_failure && !view.values.empty();
    const Recording exposed =
        can_run ? record(graph, view.values, comparison_.runner, comparison_.timeout_seconds).values : Recording{};
    const Tolerance tolerance = comparison_.tolerance_for(graph);
    std::vector<Row> measured(nodes.size());
    std::mutex mutex;
    uint64_t done = 0;
    parallel_for(nodes.size(), comparison_.jobs, [&](size_t i) {
      const Node& node = graph.nodes[nodes[i]];
      Row& row = measured[i] = {node.name, graph.op_of(node), graph.main().index, node.index, to_string(graph, node)};
      if (!only_prepares_constants(flow, nodes[i])) {
        row.accumulated = worst_deviation(flow, used_results(flow, nodes[i]), exposed, view.values, tolerance);
      }
      measure_piece(view, flow, nodes[i], row);
      const std::scoped_lock lock(mutex);
      if (comparison_.progress) comparison_.progress({"running pieces", row.op, ++done, nodes.size()});
    });
    return measured;
  }

  void add_region(const RegionView& view, const Dataflow& flow) {
    const Graph& graph = view.graph;
    if (view.problem) {
      result_.warnings.push_back(fmt::format("region {} is not fully recorded: {}", graph.main().index, *view.problem));
    }
    for (RegionId region = 1; region < std::ssize(graph.regions); ++region) {
      const NodeId caller = flow.caller(region);
      if (caller == kNone || flow.region_of(caller) != kMainRegion) continue;
      callers_.emplace(graph.regions[region].index, graph.nodes[caller].key);
    }
    // A view also holds the nodes from around its region that prepare its constants.
    std::vector<NodeId> nodes = running_order(flow);
    std::erase_if(nodes, [&](NodeId id) { return !met_.insert(graph.nodes[id].key).second; });

    const auto caller = callers_.find(graph.main().index);
    const size_t start = caller != callers_.end() ? position_of(caller->second) : keys_.size();
    rows().insert_range(rows().begin() + static_cast<ptrdiff_t>(start), measure(view, flow, nodes));
    const auto key_of = [&](NodeId id) { return graph.nodes[id].key; };
    keys_.insert_range(keys_.begin() + static_cast<ptrdiff_t>(start), nodes | std::views::transform(key_of));

    // The caller is the first wrong node, and no single node inside it is: look for a group in there.
    const size_t end = start + nodes.size();
    if (!group_ && !view.problem && first_sought(0, rows().size()) == end) search(flow, view.values);
  }

  PrefixFinding search(const Dataflow& flow, const Recording& recorded) {
    const PrefixFinding finding = search_prefixes(flow, recorded, comparison_);
    if (finding.culprit == kNone) return finding;
    Group& group = group_.emplace(flow.graph().nodes[finding.culprit].key);
    for (const NodeId id : smallest_group(flow, finding.culprit, recorded, comparison_)) {
      group.members.push_back(flow.graph().nodes[id].key);
    }
    return finding;
  }

  void name_first() {
    CompareReport::Location& location = result_.location;
    location.first = first_sought(0, rows().size());
    if (!group_ || (location.first && *location.first < position_of(group_->culprit))) return;
    location.first = position_of(group_->culprit);
    location.several_nodes = group_->members.size() != 1;
    if (!location.several_nodes) return;
    for (const Key member : group_->members) location.group.push_back(position_of(member));
    std::ranges::sort(location.group);
  }

  const Graph& graph_;
  const Comparison& comparison_;
  Located result_;
  std::vector<Key> keys_;  // Of the rows.
  std::unordered_set<Key> met_;
  std::map<int32_t, Key> callers_;  // By the region's index.
  std::optional<Group> group_;
};

/// Correct float32 kernels hardly drift by being fused, so a difference that exposing values cures is a bug there.
bool is_plain_fusion_bug(const Dataflow& flow, const Recording& recorded, const Comparison& comparison) {
  const Graph& graph = flow.graph();
  if (choose_tolerance(graph, {}, {}).peak > kFloat32Peak) return false;
  const Recording exposed = record(graph, recorded, comparison.runner, comparison.timeout_seconds).values;
  const auto apart = worst_deviation(flow, graph.main().outputs, exposed, recorded, comparison.tolerance_for(graph));
  return apart && apart->tolerance_used < kCuredShare;
}

}  // namespace

Located locate(const Graph& graph, const Recording& inputs, const Comparison& comparison, bool model_is_wrong) {
  return Locator(graph, comparison).run(inputs, model_is_wrong);
}

std::optional<std::string> accumulated_drift(const Dataflow& flow, const Recording& recorded,
                                             const Comparison& comparison) {
  if (is_plain_fusion_bug(flow, recorded, comparison)) return std::nullopt;
  if (!search_prefixes(flow, recorded, comparison).drifts) return std::nullopt;
  if (locate(flow.graph(), recorded, comparison, /*model_is_wrong=*/false).location.first) return std::nullopt;
  return fmt::format(
      "The outputs of {} differ from those of {} by accumulated drift: no node is past its tolerance, and no group of "
      "nodes goes wrong together, so no small model would show it. `biopsy compare --locate` shows how the error "
      "grows. A smaller --rtol or --atol makes single nodes count.",
      comparison.runner.spec().to_string(), comparison.reference.spec().to_string());
}

}  // namespace biopsy
