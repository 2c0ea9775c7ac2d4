#include "anonymize/windows.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "anonymize/bounds.h"
#include "anonymize/constant_policy.h"
#include "anonymize/constants.h"
#include "graph/format.h"

namespace biopsy {
namespace {

/// Positions this near an edge say nothing, as in `x[1:]` or `x[2:4]`.
constexpr double kEdge = 2;

struct Traced {
  NodeId node = kNone;
  Window window;
  Bound start;
  Bound end;
  Bound step;
  // Its ends, counted from the front where its size is known.
  double low = 0;
  double high = 0;

  bool is_known() const { return !start.rest && !end.rest; }
};

struct Change {
  Term term;
  double number = 0;
};

/// Finds new numbers for the terms that are free: the constants and literals, or else the inputs.
class Planner {
 public:
  Planner(const Dataflow& flow, const GraphReadings& readings, const std::map<ValueId, Tensor>& inputs,
          const Traits& traits)
      : flow_(flow), graph_(flow.graph()), readings_(readings), inputs_(inputs), traits_(traits) {
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      if (graph_.nodes[id].callee != kNone) calls_.emplace(graph_.nodes[id].callee, id);
    }
    for (const Region& region : graph_.regions) {
      for (const NodeId id : region.nodes) trace_windows(id);
    }
    drop_those_that_shapes_show();
    for (const Traced& traced : windows_) {
      for (const Bound* bound : {&traced.start, &traced.end, &traced.step}) paths_.insert_range(bound->path);
    }
  }

  const std::vector<Traced>& windows() const { return windows_; }

  /// False if it cannot be moved.
  bool move(const Traced& traced) {
    if (!is_only_for_windows(traced.start) || !is_only_for_windows(traced.end)) return false;
    if (has_calibrated_steps(traced)) return count_instead(traced);
    const bool has_end = traced.window.end.exists();
    if (!has_free_term(traced.start) || (has_end && !has_free_term(traced.end))) return false;
    const double start = traced.start.known_sum();
    const double shift = retarget(traced.start, start + new_low(traced) - traced.low) - start;
    if (has_end) retarget(traced.end, traced.end.known_sum() + shift);
    return true;
  }

  auto changes() const { return std::views::values(changes_); }

 private:
  void trace_windows(NodeId id) {
    const ValueId result = graph_.nodes[id].output(0);
    if (result != kNone && readings_.values[result].as_size) return;  // It takes part of a shape, or counts axes.
    for (const Window& window : graph_.format->windows(graph_, graph_.nodes[id])) {
      // Each call of a function may give it other bounds.
      const auto [first, last] = calls_.equal_range(flow_.region_of(id));
      if (first == last) trace_window(id, window, kNone);
      for (auto call = first; call != last; ++call) trace_window(id, window, call->second);
    }
  }

  void trace_window(NodeId id, const Window& window, NodeId call) {
    const auto trace = [&](const Slot& slot) { return trace_bound(flow_, readings_, inputs_, {id, slot, call}); };
    Traced traced = {id, window, trace(window.start), trace(window.end), trace(window.step)};
    const auto from_the_front = [&](const Bound& bound) {
      const double sum = bound.known_sum();
      return sum < 0 && !bound.rest ? sum + static_cast<double>(window.size) : sum;
    };
    const double start = from_the_front(traced.start);
    const double end = window.end.exists() ? from_the_front(traced.end) : start + static_cast<double>(window.length);
    traced.low = std::min(start, end);
    traced.high = std::max(start, end);
    windows_.push_back(std::move(traced));
  }

  bool has_calibrated_steps(const Traced& traced) const {
    if (traced.window.whole != kNone || !traced.is_known() || traced.step.rest) return false;
    const auto is_unusual = [&](const Term& term) {
      return is_free(term) && term.number != std::round(term.number) && !is_well_known(term.number, DType::kFloat32);
    };
    // The span of a range whose start is hidden would show its step.
    const bool is_hidden = !inputs_.empty() || traced.low > kEdge;
    if (is_hidden && has_free_term(traced.step)) return true;
    return std::ranges::any_of(std::array{&traced.start, &traced.end, &traced.step},
                               [&](const Bound* bound) { return std::ranges::any_of(bound->terms, is_unusual); });
  }

  bool is_shown_by_shapes(const Traced& traced) const {
    constexpr double kToTheEnd = 1 << 30;
    const auto size = static_cast<double>(traced.window.size);
    // Where it follows from sizes or a loop's counter, it is wiring.
    if (traced.start.rest) return traced.start.rest == Origin::kModel || std::abs(traced.start.known_sum()) <= kEdge;
    if (size == 0 && traced.high < 0) return traced.high >= -kEdge;
    if (traced.low <= kEdge || traced.high >= kToTheEnd) return true;
    if (size == 0 || !traced.is_known()) return false;
    if (!inputs_.empty()) return traced.high > size;  // What was fed in lies nowhere by design.
    const double length = traced.high - traced.low;
    const bool is_equal_part = length * kMostNamedParts >= size && std::fmod(traced.low, length) == 0;
    const bool is_centred = std::abs(traced.low - (size - traced.high)) <= 1;
    return traced.high >= size - kEdge || is_equal_part || is_centred;
  }

  void drop_those_that_shapes_show() {
    // The ends of those that are shown, by the axis that they lie on. Each pass follows a chain from one side.
    std::set<std::tuple<ValueId, int64_t, double>> shown_ends;
    const auto is_shown = [&](const Traced& traced) {
      if (has_calibrated_steps(traced)) return false;
      const auto end_at = [&](double place) { return std::tuple(traced.window.whole, traced.window.axis, place); };
      const bool lies_somewhere = traced.is_known() && traced.window.whole != kNone && inputs_.empty();
      const bool adjoins = shown_ends.contains(end_at(traced.low)) || shown_ends.contains(end_at(traced.high));
      if (!is_shown_by_shapes(traced) && !(lies_somewhere && adjoins)) return false;
      if (lies_somewhere) shown_ends.insert({end_at(traced.low), end_at(traced.high)});
      return true;
    };
    std::vector<size_t> order(windows_.size());
    std::ranges::iota(order, 0);
    std::ranges::stable_sort(order, {}, [&](size_t i) { return windows_[i].low; });
    std::set<size_t> shown;
    for (int pass = 0; pass < 2; ++pass) {
      for (const size_t i : order) {
        if (is_shown(windows_[i])) shown.insert(i);
      }
      std::ranges::reverse(order);
    }
    std::vector<Traced> others;
    for (size_t i = 0; i < windows_.size(); ++i) {
      if (!shown.contains(i)) others.push_back(std::move(windows_[i]));
    }
    windows_ = std::move(others);
  }

  /// A value that is computed on the way changes for all its readers, so none may take it for a shape.
  bool is_only_for_windows(const Bound& bound) const {
    for (const auto& [node, position] : bound.path) {
      const ValueId value = graph_.nodes[node].inputs[position];
      if (flow_.producer(value) == kNone || graph_.values[value].data) continue;
      for (const NodeId reader : flow_.readers(value)) {
        const std::vector<ValueId>& operands = graph_.nodes[reader].inputs;
        for (size_t i = 0; i < operands.size() && !flow_.facts(reader).glue; ++i) {
          const bool is_structure = operands[i] == value && readings_.structural_operands.contains({reader, i});
          if (is_structure && !paths_.contains({reader, i})) return false;
        }
      }
    }
    return true;
  }

  bool is_free(const Term& term) const { return inputs_.empty() || term.node == kNone; }
  bool is_private(const Term& term) const { return is_free(term) && std::abs(term.number) > kEdge; }
  bool has_free_term(const Bound& bound) const {
    return std::ranges::any_of(bound.terms, [&](const Term& term) { return is_private(term); });
  }

  /// Windows are numbered as they appear, so that those of one axis that differed still do. Low numbers survive
  /// shrinking.
  double new_low(const Traced& traced) {
    if (traced.start.rest) return traced.low - traced.start.known_sum();  // What is added to data goes.
    constexpr double kAlignment = 16;
    const double length = traced.high - traced.low;
    const bool is_from_the_end = traced.low < 0;
    const double distance = is_from_the_end ? -traced.high : traced.low;
    std::map<double, double>& numbers = numbers_[{traced.window.whole, traced.window.axis}];
    double fresh = numbers.try_emplace(distance, numbers.size() + 1).first->second;
    if (const auto size = static_cast<double>(traced.window.size); size > 0) {
      const double last = size - length - 1;
      fresh = std::min(fresh * length <= last ? fresh * std::max(length, 1.0) : fresh, last);
    }
    if (traits_.contains(Trait::kAlignment)) fresh = std::min(distance, kAlignment + std::fmod(distance, kAlignment));
    return is_from_the_end ? -fresh - length : fresh;
  }

  /// Makes the sum come to `target`, unless all its private terms have their new numbers already. Returns the new sum.
  double retarget(const Bound& bound, double target) {
    std::vector<const Term*> open;
    double sum = 0;
    for (const Term& term : bound.terms) {
      if (const auto known = changes_.find(term.place()); known != changes_.end()) {
        sum += term.sign * known->second.number;
      } else if (is_private(term)) {
        open.push_back(&term);
      } else {
        sum += term.sign * term.number;
      }
    }
    for (const Term* term : open) changes_[term->place()] = {*term, term == open[0] ? term->sign * (target - sum) : 0};
    return open.empty() ? sum : target;
  }

  /// A range becomes as many whole numbers.
  bool count_instead(const Traced& range) {
    const double step = range.window.step.exists() ? range.step.known_sum() : 1;
    const double count = std::max(std::ceil((range.end.known_sum() - range.start.known_sum()) / step), 0.0);
    const std::array bounds = {std::pair(&range.start, 0.0), std::pair(&range.end, count), std::pair(&range.step, 1.0)};
    const auto can_change = [&](const auto& bound) {
      return bound.first->terms.empty() || (bound.first->terms.size() == 1 && is_free(bound.first->terms[0]));
    };
    if (!std::isfinite(count) || !std::ranges::all_of(bounds, can_change)) return false;
    for (const auto& [bound, number] : bounds) {
      for (const Term& term : bound->terms) changes_[term.place()] = {term, number};
    }
    return true;
  }

  const Dataflow& flow_;
  const Graph& graph_;
  const GraphReadings& readings_;
  const std::map<ValueId, Tensor>& inputs_;
  const Traits& traits_;
  std::multimap<RegionId, NodeId> calls_;
  std::vector<Traced> windows_;
  std::set<std::pair<NodeId, size_t>> paths_;
  std::map<std::pair<ValueId, int64_t>, std::map<double, double>> numbers_;
  std::map<decltype(Term().place()), Change> changes_;
};

void change_attribute(Node& node, const Slot& slot, double number) {
  AttributeValue& value = std::ranges::find(node.attributes, slot.attribute, &Attribute::name)->value;
  if (auto* one = std::get_if<double>(&value)) *one = number;
  const auto whole = static_cast<int64_t>(encode(DType::kInt64, number));
  if (auto* one = std::get_if<int64_t>(&value)) *one = whole;
  if (auto* all = std::get_if<Shape>(&value)) (*all)[slot.element] = whole;
  if (auto* tensor = std::get_if<Tensor>(&value)) *tensor = with_element(*tensor, slot.element, number);
}

}  // namespace

std::vector<ValueId> move_windows(Graph& graph, const Dataflow& flow, const GraphReadings& readings,
                                  const DataPolicy& policy, Ledger& ledger) {
  const std::map<ValueId, Tensor> no_inputs;
  Planner planner(flow, readings, no_inputs, policy.traits);
  std::set<NodeId> listed;
  for (const Traced& traced : planner.windows()) {
    if (policy.spared.contains(item_key(graph.nodes[traced.node]))) {
      if (listed.insert(traced.node).second) ledger.kept.push_back({{.node = traced.node}, Ledger::Reason::kSpared});
    } else if (planner.move(traced) && listed.insert(traced.node).second) {
      ledger.moved.push_back({.node = traced.node});
    }
  }
  if (ledger.moved.empty()) return {};

  // An operand gets a constant of its own, unless it is the last to read the old one.
  std::vector<int> reads(graph.values.size());
  for (const Node& node : graph.nodes) for_each_operand(node, [&](ValueId id) { ++reads[id]; });
  std::unordered_set<std::string> names;
  for (const Value& value : graph.values) names.insert(value.name);
  std::set<ValueId> changed;
  for (const auto& [term, number] : planner.changes()) {
    if (term.value == kNone) {
      change_attribute(graph.nodes[term.node], term.slot, number);
      continue;
    }
    ValueId id = graph.nodes[term.node].inputs[term.slot.operand];
    if (!changed.contains(id) && (--reads[id] > 0 || flow.output_position(id) != kNone)) {
      id = copy_constant(graph, flow.owner(id) != kNone ? flow.owner(id) : kMainRegion, id, names);
      graph.nodes[term.node].inputs[term.slot.operand] = id;
    }
    graph.values[id].data = with_element(*graph.values[id].data, term.slot.element, number);
    changed.insert(id);
  }
  return {changed.begin(), changed.end()};
}

Elements move_fed_windows(const Dataflow& flow, const GraphReadings& readings, const std::map<ValueId, Tensor>& inputs,
                          const Traits& traits) {
  if (inputs.empty()) return {};
  Planner planner(flow, readings, inputs, traits);
  for (const Traced& traced : planner.windows()) planner.move(traced);
  Elements elements;
  for (const auto& [term, number] : planner.changes()) elements[{term.value, term.slot.element}] = number;
  return elements;
}

Tensor with_element(const Tensor& tensor, size_t element, double number) {
  std::vector<uint64_t> bits = tensor.bits();
  bits[element] = encode(tensor.dtype, number);
  return Tensor::of_bits(tensor.dtype, tensor.shape, bits);
}

}  // namespace biopsy
