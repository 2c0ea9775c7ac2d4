#include "measure/locate.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "base/text.h"
#include "cut/piece.h"
#include "find/looks.h"
#include "find/prefix_search.h"
#include "graph/print.h"
#include "measure/deviation.h"
#include "pair/float16.h"

namespace biopsy {
namespace {

using Row = CompareReport::Node;
using Whole = LocateSettings::Whole;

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
  Locator(Checker& checker, const Case& whole, const Criterion& open, const LocateSettings& settings)
      : checker_(checker), whole_(whole), settings_(settings), of_piece_(open) {
    using enum Failure::Kind;
    of_piece_.kinds = {kCrash, kError, kHang, kMismatch};
    of_piece_.arithmetic.reset();
    of_piece_.compares_random = false;
    of_piece_.needs_reference = settings.whole != Whole::kBothFail;
    of_piece_.trusts_recording = open.reference->to_string() == checker.recorder().runner.to_string();
    sought_ = of_piece_;
    sought_.kinds = seeks_failure() ? std::set{kCrash, kError, kHang} : std::set{kMismatch};
  }

  Located run() && {
    try {
      checker_.set_stage("recording");
      const Recorder& recorder = checker_.recorder();
      for_each_view(view_main(whole_.graph, whole_.inputs(), recorder), recorder,
                    [&](const RegionView& view, const Dataflow& flow) { add_region(view, flow); });
      if (!first_sought()) look_for_group();
      if (!first_sought() && !group_ && !seeks_failure() && settings_.looks_further) look_further();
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

  bool seeks_failure() const { return settings_.whole == Whole::kRunnerFails || settings_.whole == Whole::kBothFail; }
  std::vector<Row>& rows() { return result_.location.nodes; }
  size_t position_of(Key node) const { return std::ranges::find(keys_, node) - keys_.begin(); }

  Case case_of(const RegionView& view) const { return {view.graph, view.values, whole_.runner}; }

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
    const Judgement seen = checker_.examine(piece, of_piece_);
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
    } else if (has_random_node(Dataflow(piece.graph))) {
      row.note = "its results are random";
    } else {
      row.own = worst_deviation(seen.outputs);
    }
    return seen.is_same() && fails == seeks_failure();
  }

  /// Fills in the rows of the nodes that are right in a batch, and marks them. The others have to run alone.
  std::vector<bool> measure_in_batches(const Case& region, const Dataflow& flow, const std::vector<NodeId>& nodes,
                                       std::span<Row> measured) const {
    std::vector<Part> parts;
    std::vector<size_t> positions;
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (measured[i].own || !can_share_a_batch(flow, nodes[i])) continue;
      parts.push_back({{nodes[i]}, used_results(flow, nodes[i])});
      positions.push_back(i);
    }
    const std::vector<std::vector<size_t>> batches = gather_batches(region, flow, parts).members;
    checker_.set_stage("running pieces in batches", batches.size());
    checker_.in_parallel(batches.size(), [&](size_t batch) {
      std::vector<const Part*> members;
      for (const size_t i : batches[batch]) members.push_back(&parts[i]);
      const std::vector<std::optional<Deviation>> own = own_errors(region, flow, members);
      for (size_t i = 0; i < own.size(); ++i) {
        if (!own[i] || own[i]->wrong > 0) continue;
        Row& row = measured[positions[batches[batch][i]]];
        row.own = own[i];
        row.note.clear();
      }
    });
    return measured | std::views::transform([](const Row& row) { return row.own.has_value(); }) |
           std::ranges::to<std::vector<bool>>();
  }

  /// One for each part. A batch that does not run is halved, down to a size at which running each alone is as quick.
  std::vector<std::optional<Deviation>> own_errors(const Case& region, const Dataflow& flow,
                                                   const std::vector<const Part*>& parts) const {
    constexpr size_t kFewest = 4;
    std::vector<std::optional<Deviation>> errors(parts.size());
    if (parts.size() < kFewest) return errors;
    const Case batch = side_by_side(region, flow, parts);
    if (!batch.is_fed()) return errors;
    Criterion criterion = of_piece_;
    criterion.arithmetic = arithmetic_of(flow, *parts[0]);  // Errors do not add up from one part to the next.
    const Judgement seen = checker_.examine(batch, criterion);
    if (seen.outputs.empty()) {
      if (seen.failure && seen.failure->kind == Failure::Kind::kHang) return errors;
      const auto middle = parts.begin() + std::ssize(parts) / 2;
      errors = own_errors(region, flow, {parts.begin(), middle});
      errors.append_range(own_errors(region, flow, {middle, parts.end()}));
      return errors;
    }
    std::unordered_map<Key, const ComparedOutput*> by_key;
    for (const ComparedOutput& output : seen.outputs) by_key[batch.graph.values[output.value].key] = &output;
    for (size_t i = 0; i < parts.size(); ++i) {
      std::vector<ComparedOutput> outputs;
      for (const ValueId id : parts[i]->outputs) outputs.push_back(*by_key.at(region.graph.values[id].key));
      errors[i] = worst_deviation(outputs);
    }
    return errors;
  }

  void measure(const Case& region, const Dataflow& flow, const std::vector<NodeId>& nodes, std::span<Row> measured) {
    Recorder on_runner = checker_.recorder();
    on_runner.runner = whole_.runner;
    // A runner that fails would only do so again, once per step of a bisection.
    const bool can_run = !seeks_failure() && !region.values.empty();
    const Recording exposed = can_run ? record(region.graph, region.values, on_runner).values : Recording{};
    const Tolerance tolerance = fixed_tolerance(arithmetic_of(flow), of_piece_.rtol, of_piece_.atol);
    checker_.in_parallel(nodes.size(), [&](size_t i) {
      if (only_prepares_constants(flow, nodes[i])) return;
      measured[i].accumulated = worst_deviation(flow, used_results(flow, nodes[i]), exposed, region.values, tolerance);
    });
    clear_exact_nodes(flow, nodes, measured);
    const std::vector<bool> is_right = measure_in_batches(region, flow, nodes, measured);
    std::mutex mutex;
    checker_.set_stage("running pieces", std::ranges::count(is_right, false));
    checker_.in_parallel(nodes.size(), [&](size_t i) {
      if (is_right[i] || !measure_piece(region, flow, nodes[i], measured[i])) return;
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

  void add_region(const RegionView& view, const Dataflow& flow) {
    const Graph& graph = view.graph;
    views_.push_back(view);
    if (view.problem && settings_.whole != Whole::kBothFail) {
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
    Case region = case_of(view);
    region.fully_recorded = !view.values.empty() && !view.problem;
    measure(region, flow, nodes, std::span(rows()).subspan(start, nodes.size()));

    // The caller is the first wrong node, and no single node inside it is: look for a group in there.
    if (!group_ && !view.problem && first_sought() == start + nodes.size()) search(region, sought_);
  }

  PrefixFinding search(const Case& region, const Criterion& sought) {
    const Dataflow flow(region.graph);
    const PrefixFinding finding = search_prefixes(checker_, region, flow, sought);
    if (finding.culprit == kNone) return finding;
    Group& group = group_.emplace(region.graph.nodes[finding.culprit].key);
    for (const NodeId id : smallest_group(checker_, region, flow, finding.culprit, sought)) {
      group.members.push_back(region.graph.nodes[id].key);
    }
    return finding;
  }

  void look_for_group() {
    const RegionView& main = views_.front();
    if (settings_.whole == Whole::kAgrees || (main.problem && settings_.whole != Whole::kBothFail)) return;
    // With the types that cuts need, but with free sizes left free, as a bug may need them to be.
    Case typed = {whole_.graph, main.values, whole_.runner};
    apply_types(typed.graph, main.values, /*pin=*/false);
    result_.drifts = search(typed, sought_).drifts;
  }

  void look_further() {
    Looks looks(checker_, views_, whole_.runner, of_piece_);
    if (settings_.passed) looks.set_passed_run(*settings_.passed);
    std::vector<std::string>& remarks = result_.location.remarks;
    if (const std::optional<Finding> finding = looks.at_everything(settings_.is_reference_chosen)) {
      return take(*finding);
    }
    remarks = looks.account();
    if (const auto& hint = looks.hint()) {
      remarks.push_back(fmt::format(
          "Hint: {0} disagrees with {1}, which cannot be relied on for that operator, so either may be wrong. "
          "`biopsy repro` with --reference {1} reduces the disagreement.",
          hint->name, hint->criterion.reference->to_string()));
    }
    const RegionView& main = views_.front();
    if (const auto source = find_non_finite_source(main, checker_.recorder())) remarks.push_back(source->details[0]);
  }

  void take(const Finding& finding) {
    std::vector<std::string>& remarks = result_.location.remarks;
    const std::string against = finding.criterion.reference->to_string();
    if (finding.criterion.exposes_values)
      remarks.push_back("It shows against " + against + " with every value exposed.");
    if (finding.nodes.empty()) {
      search(finding.subject, finding.criterion);
      return;
    }
    group_ = {finding.nodes[0], finding.nodes};
    Row& row = rows().at(position_of(finding.nodes[0]));
    row.own = worst_deviation(checker_.examine(finding.subject, finding.criterion).outputs);
    row.note = finding.criterion.is_group ? "as a quantised group" : "against " + against;
    remarks.push_back(fmt::format("It was judged {}.", row.note));
    if (finding.changes_outputs) remarks.push_back(effect_on_outputs(*finding.changes_outputs));
  }

  void name_first() {
    CompareReport::Location& location = result_.location;
    location.first = first_sought();
    if (!group_ || (location.first && *location.first < position_of(group_->culprit))) return;
    result_.drifts = false;
    location.first = position_of(group_->culprit);
    location.several_nodes = group_->members.size() != 1;
    if (!location.several_nodes) return;
    for (const Key member : group_->members) location.group.push_back(position_of(member));
    std::ranges::sort(location.group);
  }

  Checker& checker_;
  const Case& whole_;
  LocateSettings settings_;
  Criterion of_piece_;
  Criterion sought_;
  Located result_;
  std::vector<RegionView> views_;
  std::vector<Key> keys_;  // Of the rows.
  std::unordered_set<Key> met_;
  std::unordered_set<Key> shows_sought_;
  std::map<int32_t, Key> callers_;  // By the region's index.
  std::optional<Group> group_;
};

}  // namespace

Located locate(Checker& checker, const Case& whole, const Criterion& open, const LocateSettings& settings) {
  return Locator(checker, whole, open, settings).run();
}

}  // namespace biopsy
