#include "measure/locate.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "base/text.h"
#include "cut/piece.h"
#include "find/deviation.h"
#include "find/effect.h"
#include "find/prefix_search.h"
#include "find/survey.h"
#include "graph/print.h"
#include "graph/validity.h"
#include "oracle/outputs.h"
#include "pair/float16.h"

namespace biopsy {
namespace {

using Row = CompareReport::Node;
using Whole = Located::Whole;

bool can_share_a_batch(const Dataflow& flow, NodeId node) {
  const Facts& facts = flow.facts(node);
  const bool has_state = facts.writes_state || !facts.overwritten.empty() || !flow.state_dependencies(node).empty();
  if (facts.random || !facts.bindings.empty() || has_state || used_results(flow, node).empty()) return false;
  return !obstacle_to_piece(flow, node) && !quantizes_exactly(flow, node);  // A batch would allow that a step.
}

/// A node that had the reference's operands and gave its results has no error of its own, and needs no run to show it.
void clear_exact_nodes(const Dataflow& flow, const std::vector<NodeId>& nodes, std::span<Row> rows) {
  std::unordered_set<NodeId> exact;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const std::optional<Deviation>& error = rows[i].accumulated;
    if (error && error->wrong == 0 && error->tolerance_used == 0 && error->max_absolute == 0) exact.insert(nodes[i]);
  }
  const auto is_as_recorded = [&](ValueId id) {
    return flow.producer(id) == kNone || flow.stage(id) == Stage::kConstant || exact.contains(flow.producer(id));
  };
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (!exact.contains(nodes[i]) || !std::ranges::all_of(flow.reads(nodes[i]), is_as_recorded)) continue;
    if (!can_share_a_batch(flow, nodes[i])) continue;
    rows[i].own = rows[i].accumulated;
    rows[i].note.clear();
  }
}

class Locator {
 public:
  Locator(Checker& checker, const RecordedModel& model, const Question& open, Whole whole)
      : checker_(checker),
        model_(model),
        graph_(open.subject.graph),
        whole_(whole),
        of_piece_(model.main().question.about({})) {
    using enum Failure::Kind;
    of_piece_.sought.kinds = {kCrash, kError, kHang, kMemory, kMismatch};
    if (whole == Whole::kBothFail) of_piece_.sought.inputs = Sought::Inputs::kAny;
    sought_ = of_piece_;
    sought_.sought.kinds = seeks_failure() ? std::set{kCrash, kError, kHang, kMemory} : std::set{kMismatch};
  }

  Located run(const std::function<std::optional<Fails>()>& find_further) && {
    try {
      for (const auto& [view, region] : std::views::zip(model_.views, model_.regions)) add_region(view, region);
      if (!first_sought() && !blame_defect()) look_for_group();
      if (!first_sought() && !group_ && !seeks_failure() && find_further) {
        if (const std::optional<Fails> fails = find_further()) take(*fails);
      }
    } catch (const OutOfBudget&) {
      result_.out_of_budget = true;
    }
    name_first();
    return std::move(result_);
  }

 private:
  struct Group {
    Key culprit = 0;
    std::vector<Key> members;
  };

  bool seeks_failure() const { return whole_ == Whole::kRunnerFails || whole_ == Whole::kBothFail; }
  std::vector<Row>& rows() { return result_.location.nodes; }
  size_t position_of(Key node) const { return std::ranges::find(keys_, node) - keys_.begin(); }

  std::optional<size_t> first_sought() const {
    const auto found = std::ranges::find_if(keys_, [&](Key node) { return shows_sought_.contains(node); });
    return found != keys_.end() ? std::optional<size_t>(found - keys_.begin()) : std::nullopt;
  }

  /// True if the node shows what is sought.
  bool measure_piece(const Case& region, const Dataflow& flow, NodeId node, Row& row) const {
    const bool is_recorded = region.fully_recorded;
    if (const auto obstacle = obstacle_to_piece(flow, node)) {
      row.note = is_recorded ? *obstacle : "its region is not fully recorded";
      return false;
    }
    const Case piece = cut_part(region, flow, {node});
    if (piece.graph.main().outputs.empty() || !piece.is_fed()) {
      row.note = piece.is_fed() ? "nothing reads a result of it" : "its inputs were not recorded";
      return false;
    }
    const Judgement seen = checker_.ask_afresh(of_piece_.about(piece));
    const bool fails = seen.failure && seen.failure->kind != Failure::Kind::kMismatch;
    row.note.clear();
    if (fails && only_prepares_constants(flow, node)) {
      row.note = "it only prepares a constant, and is part of each piece that reads that";
      return false;
    }
    if (fails) {
      row.failure = seen.failure;
      row.note = "alone, the runner " + describe(*seen.failure);
    } else if (seen.reference_failure) {
      row.note = "alone, the reference " + describe(*seen.reference_failure);
    } else if (seen.verdict == Verdict::kInvalid) {
      row.note = seen.remark;
    } else if (draws_random_numbers(flow, node)) {
      row.note = "its results are random";
    } else {
      row.own = worst_deviation(seen.outputs);
    }
    return seen.is_same() && fails == seeks_failure();
  }

  /// Fills in the rows of the nodes that are right in a batch. The others have to run alone.
  void measure_in_batches(const Case& region, const Dataflow& flow, const std::vector<NodeId>& nodes,
                          std::span<Row> measured) const {
    std::vector<Part> parts;
    std::vector<Row*> their_rows;
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (measured[i].own || !can_share_a_batch(flow, nodes[i])) continue;
      parts.push_back({{nodes[i]}, used_results(flow, nodes[i])});
      their_rows.push_back(&measured[i]);
    }
    constexpr size_t kFewest = 4;  // Fewer run as quickly alone.
    if (parts.size() < kFewest) return;
    checker_.set_stage("running pieces in batches");
    const std::vector<Surveyed> surveyed = survey(checker_, of_piece_.about(region).for_mismatch(), flow, parts);
    for (const auto& [row, seen] : std::views::zip(their_rows, surveyed)) {
      if (!seen.deviation || seen.result == Surveyed::Result::kLeftOut || seen.deviation->wrong > 0) continue;
      row->own = seen.deviation;
      row->note.clear();
    }
  }

  void measure(const Case& region, const Dataflow& flow, const std::vector<NodeId>& nodes, std::span<Row> measured) {
    Recorder on_runner = checker_.recorder();
    on_runner.runner = region.runner;
    // A runner that fails would only do so again, once per step of a bisection.
    const bool can_run = !seeks_failure() && !region.values.empty();
    const Recording exposed = can_run ? record(region.graph, region.values, on_runner).values : Recording{};
    const Closeness closeness = closeness_of(of_piece_);
    const Tolerance tolerance =
        fixed_tolerance(arithmetic_for(of_piece_.on(region.runner), flow), closeness.rtol, closeness.atol);
    checker_.in_parallel(nodes.size(), [&](size_t i) {
      if (only_prepares_constants(flow, nodes[i])) return;
      measured[i].accumulated = worst_deviation(flow, used_results(flow, nodes[i]), exposed, region.values, tolerance);
    });
    clear_exact_nodes(flow, nodes, measured);
    measure_in_batches(region, flow, nodes, measured);
    std::mutex mutex;
    checker_.set_stage("running pieces", std::ranges::count_if(measured, [](const Row& row) { return !row.own; }));
    checker_.in_parallel(nodes.size(), [&](size_t i) {
      if (measured[i].own || !measure_piece(region, flow, nodes[i], measured[i])) return;
      const std::scoped_lock lock(mutex);
      shows_sought_.insert(region.graph.nodes[nodes[i]].key);
    });
  }

  /// A region's rows go before its caller's. Returns where they start.
  size_t add_rows(const Graph& graph, const std::vector<NodeId>& nodes) {
    const auto caller = callers_.find(graph.main().index);
    const size_t start = caller != callers_.end() ? position_of(caller->second) : keys_.size();
    std::vector<Row> added;
    std::vector<Key> keys;
    for (const NodeId id : nodes) {
      const Node& node = graph.nodes[id];
      added.push_back({node.name, graph.op_of(node), graph.main().index, node.index, to_string(graph, node)});
      added.back().note = "the time ran out before it was measured";
      keys.push_back(node.key);
    }
    rows().insert_range(rows().begin() + static_cast<ptrdiff_t>(start), added);
    keys_.insert_range(keys_.begin() + static_cast<ptrdiff_t>(start), keys);
    return start;
  }

  void add_region(const RegionView& view, const RecordedModel::Region& recorded) {
    const auto& [of_region, flow] = recorded;
    const Graph& graph = view.graph;
    if (view.problem && whole_ != Whole::kBothFail) {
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
    const size_t start = add_rows(graph, nodes);
    const std::set<conversion::NodePlace> overflows = conversion::find_float16_overflows(view, flow);
    for (Row& row : std::span(rows()).subspan(start, nodes.size())) {
      row.float16_overflow = overflows.contains({row.region, row.index});
    }
    measure(of_region.subject, flow, nodes, std::span(rows()).subspan(start, nodes.size()));

    // The caller is the first wrong node, and no single node inside it is: look for a group in there.
    if (!group_ && !view.problem && first_sought() == start + nodes.size()) search(sought_.about(of_region.subject));
  }

  PrefixFinding search(const Question& sought) {
    const Graph& graph = sought.subject.graph;
    const Dataflow flow(graph);
    const PrefixFinding finding = search_prefixes(checker_, sought, flow);
    if (finding.culprit == kNone) return finding;
    Group& group = group_.emplace(graph.nodes[finding.culprit].key);
    for (const NodeId id : smallest_group(checker_, sought, flow, finding.culprit)) {
      group.members.push_back(graph.nodes[id].key);
    }
    return finding;
  }

  /// A cut repairs names, so no search over cuts would find the nodes that make a model invalid.
  bool blame_defect() {
    if (!seeks_failure()) return false;
    const Graph& graph = graph_;
    const auto defect = defect_behind_failure(graph, [&](Graph valid) {
      return checker_.ask_afresh(sought_.about(model_.main().question.subject.with(std::move(valid)))).is_same();
    });
    if (!defect) return false;
    result_.location.remarks.push_back(fmt::format("The model is invalid: {}.", describe(graph, *defect)));
    std::vector<Key> members;
    for (const NodeId id : defect->nodes) {
      if (std::ranges::contains(keys_, graph.nodes[id].key)) members.push_back(graph.nodes[id].key);
    }
    if (!members.empty()) group_ = {members.back(), members};
    return true;
  }

  void look_for_group() {
    Case typed = model_.main().question.subject;
    if (whole_ == Whole::kAgrees || (!typed.fully_recorded && whole_ != Whole::kBothFail)) return;
    // With the types that cuts need, but with free sizes left free, as a bug may need them to be.
    typed.graph = graph_;
    apply_types(typed.graph, typed.values, /*pin=*/false);
    result_.drifts = search(sought_.about(typed)).drifts;
  }

  void take(const Fails& fails) {
    std::vector<std::string>& remarks = result_.location.remarks;
    const Reference& reference = *fails.question.reference();
    const std::string against = reference.side.to_string();
    if (reference.exposes_values) remarks.push_back("It shows against " + against + " with every value exposed.");
    if (fails.nodes.empty()) {
      search(fails.question);
      return;
    }
    group_ = {fails.nodes[0], fails.nodes};
    Row& row = rows().at(position_of(fails.nodes[0]));
    row.own = worst_deviation(checker_.ask_afresh(fails.question).outputs);
    row.note = reference.closeness.rounding == Closeness::Rounding::kOnceAtTheEnd ? "as a quantised group"
                                                                                  : "against " + against;
    if (reference.closeness.has_exact_operands) row.note = "on operands that the device holds exactly";
    remarks.push_back(fmt::format("It was judged {}.", row.note));
    if (fails.changes_outputs) remarks.push_back(effect_on_outputs(*fails.changes_outputs));
  }

  std::optional<Question> piece_of(Key node) const {
    for (const auto& [question, flow] : model_.regions) {
      const auto is_it = [&](NodeId id) { return flow.graph().nodes[id].key == node; };
      const auto found = std::ranges::find_if(flow.graph().main().nodes, is_it);
      if (found != flow.graph().main().nodes.end()) return sought_.about(cut_part(question.subject, flow, {*found}));
    }
    return std::nullopt;
  }

  void name_first() {
    CompareReport::Location& location = result_.location;
    location.first = first_sought();
    if (!group_ || (location.first && *location.first < position_of(group_->culprit))) {
      if (location.first) result_.piece = piece_of(keys_[*location.first]);
      return;
    }
    result_.drifts = false;
    location.first = position_of(group_->culprit);
    location.several_nodes = group_->members.size() != 1;
    if (!location.several_nodes) return;
    for (const Key member : group_->members) location.group.push_back(position_of(member));
    std::ranges::sort(location.group);
  }

  Checker& checker_;
  const RecordedModel& model_;
  const Graph& graph_;
  Whole whole_;
  Question of_piece_;
  Question sought_;
  Located result_;
  std::vector<Key> keys_;  // Of the rows.
  std::unordered_set<Key> met_;
  std::unordered_set<Key> shows_sought_;
  std::map<int32_t, Key> callers_;  // By the region's index.
  std::optional<Group> group_;
};

}  // namespace

Located locate(Checker& checker, const RecordedModel& model, const Question& open, Whole whole,
               const std::function<std::optional<Fails>()>& find_further) {
  return Locator(checker, model, open, whole).run(find_further);
}

}  // namespace biopsy
