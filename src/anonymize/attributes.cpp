#include "anonymize/attributes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "anonymize/harmless.h"
#include "anonymize/stand_ins.h"
#include "anonymize/weights.h"
#include "base/text.h"
#include "graph/format.h"
#include "graph/parameters.h"

namespace biopsy {
namespace {

using Reason = Ledger::Reason;

/// Whether the numbers of a role are judged one by one, as settings are, and not as a table.
bool is_tunable(AttributeRole role) {
  return role == AttributeRole::kTunable || role == AttributeRole::kLowerBound || role == AttributeRole::kUpperBound;
}

/// Each overload gives the content new values that suit its role.
class Redrawer {
 public:
  Redrawer(AttributeRole role, uint64_t seed, const ShownSizes& sizes, const Traits& traits, Renamer& renamer)
      : role_(role), random_(seed), sizes_(sizes), traits_(traits), renamer_(renamer) {}

  /// Whether it has met anything that could not stay.
  bool has_replaced() const { return has_replaced_; }

  /// For a number that stands by itself.
  double stand_in(double number, DType dtype, AttributeRole role) {
    if (may_stay(number, dtype, role)) return number;
    has_replaced_ = true;
    if (role == AttributeRole::kIndex) return number < 0 ? -1 : static_cast<double>(random_.below(3));
    if (traits_.contains(Trait::kFirstDigits) && role != AttributeRole::kVocabulary) return first_digit_of(number);
    const double size =
        is_float(dtype) ? static_cast<float>(random_.uniform(0.25, 1)) : 1 + static_cast<double>(random_.below(7));
    // Below any new upper bound, and above 0, since it may guard a logarithm.
    if (role == AttributeRole::kLowerBound) return is_float(dtype) ? size / 8 : 0;
    return size;
  }

  void operator()(std::string& word) {
    has_replaced_ = true;
    renamer_.reserve(word);
    word = renamer_.rename(NameKind::kWord, word);
  }
  void operator()(std::vector<std::string>& words) {
    for (const std::string& word : words) renamer_.reserve(word);
    // Which items are equal is a table's content, so each repeat counts as a word of its own.
    std::map<std::string, int> repeats;
    for (std::string& word : words) {
      if (const int repeat = repeats[word]++; repeat > 0) word += fmt::format(" ({})", repeat);
      (*this)(word);
    }
  }
  void operator()(double& number) { number = stand_in(number, DType::kFloat32, role_); }
  void operator()(int64_t& integer) {
    const double fresh = stand_in(static_cast<double>(integer), DType::kInt64, role_);
    if (fresh != static_cast<double>(integer)) integer = static_cast<int64_t>(encode(DType::kInt64, fresh));
  }
  void operator()(std::vector<double>& numbers) {
    if (!is_tunable(role_)) return redraw(numbers);
    const std::vector<double> old = numbers;
    for (double& number : numbers) (*this)(number);
    if (numbers.size() == 2 && numbers != old) std::ranges::sort(numbers);  // They may be the bounds of a clip.
  }
  void operator()(std::vector<int64_t>& integers) {
    const auto stays = [&](int64_t integer) { return may_stay(static_cast<double>(integer), DType::kInt64, role_); };
    if (is_tunable(role_) && std::ranges::all_of(integers, stays)) return;
    has_replaced_ = true;
    if (role_ == AttributeRole::kVocabulary) return count_through(integers);
    for (int64_t& integer : integers) {
      const bool keeps_a_digit = is_tunable(role_) && traits_.contains(Trait::kFirstDigits);
      const double fresh =
          keeps_a_digit ? first_digit_of(static_cast<double>(integer)) : 1 + static_cast<double>(random_.below(7));
      integer = static_cast<int64_t>(encode(DType::kInt64, fresh));
    }
  }
  void operator()(Tensor& tensor) {
    has_replaced_ = true;
    if (role_ == AttributeRole::kVocabulary && !tensor.strings) {
      std::vector<double> numbers = tensor.numbers();
      redraw(numbers);
      tensor = Tensor::of_numbers(tensor.dtype, tensor.shape, numbers);
    } else if (tensor.strings) {
      std::vector<std::string> words = *tensor.strings;
      (*this)(words);
      tensor = Tensor::of_strings(tensor.shape, std::move(words));
    } else if (tensor.number_count() >= tensor.count()) {
      tensor = with_traits(replacement(tensor, range(), random_.next(), renamer_), tensor, traits_, random_.next());
    } else {
      tensor.bytes = Bytes();  // It is cut short, and may claim any size.
    }
  }
  void operator()(std::vector<Attribute>& items) {
    for (Attribute& item : items) std::visit(*this, item.value);
  }
  void operator()(auto& /*no_content*/) {}

 private:
  bool may_stay(double number, DType dtype, AttributeRole role) const {
    constexpr double kSmallSetting = 16;  // An axis, a kernel's size or an enumeration.
    if (role == AttributeRole::kVocabulary) return false;
    if (!is_tunable(role)) return is_trivial(number, dtype);
    const bool is_small = role == AttributeRole::kTunable && !is_float(dtype) && std::abs(number) <= kSmallSetting;
    // Python writes the 6 of a ReLU6 as an integer.
    const DType written_as =
        role == AttributeRole::kTunable || std::abs(number) > kSmallSetting ? dtype : DType::kFloat32;
    return is_small || is_well_known(number, written_as) || follows_from(sizes_, number, dtype);
  }

  Interval range() const { return role_ == AttributeRole::kPositive ? Interval{0.25, 1} : Interval{-1, 1}; }

  /// Counts through as many different numbers as there were. Keys stay distinct, and ids stay within their table.
  template <typename T>
  static void count_through(std::vector<T>& items) {
    std::set<T> distinct;
    std::ranges::copy_if(items, std::inserter(distinct, distinct.end()), [](T item) { return !std::isnan(item); });
    size_t next = 0;
    for (T& item : items) {
      if (!std::isnan(item)) item = static_cast<T>(next++ % distinct.size());
    }
  }

  void redraw(std::vector<double>& numbers) {
    has_replaced_ = true;
    if (role_ == AttributeRole::kVocabulary) return count_through(numbers);
    const Tensor old = Tensor::of_numbers(DType::kFloat32, {std::ssize(numbers)}, numbers);
    for (double& number : numbers) number = random_.uniform(range().low, range().high);
    numbers = with_traits(Tensor::of_numbers(old.dtype, old.shape, numbers), old, traits_, random_.next()).numbers();
    if (role_ == AttributeRole::kAscending) std::ranges::sort(numbers);
  }

  AttributeRole role_;
  Random random_;
  const ShownSizes& sizes_;
  const Traits& traits_;
  Renamer& renamer_;
  bool has_replaced_ = false;
};

bool has_content(const AttributeValue& value) {
  return std::holds_alternative<int64_t>(value) ||
         std::ranges::any_of(searchable_content(value), [](const Bytes& part) { return !part.empty(); });
}

class AttributeReplacer {
 public:
  AttributeReplacer(Graph& graph, const Dataflow& flow, const GraphReadings& readings, const DataPolicy& policy,
                    Renamer& renamer, Ledger& ledger)
      : graph_(graph), flow_(flow), readings_(readings), policy_(policy), renamer_(renamer), ledger_(ledger) {}

  /// `attributes` are the node's own, or the defaults of the function that it calls.
  void replace(NodeId id, std::vector<Attribute>& attributes) {
    std::vector<Attribute> staying;
    std::vector<AttributeRole> roles;
    const size_t replaced_before = ledger_.replaced.size();
    for (Attribute attribute : attributes) {
      const AttributeRole role = has_content(attribute.value)
                                     ? graph_.format->attribute_role(graph_, graph_.nodes[id], attribute)
                                     : AttributeRole::kKeep;
      if (!replace_one(id, attribute, role)) continue;
      staying.push_back(std::move(attribute));
      roles.push_back(role);
    }
    attributes = std::move(staying);
    if (ledger_.replaced.size() == replaced_before) return;
    order_bounds(attributes, roles);
    if (std::ranges::any_of(ledger_.replaced | std::views::drop(replaced_before), &Ledger::Item::is_linked))
      redraw_linked(id);
  }

 private:
  /// False if the attribute has to go.
  bool replace_one(NodeId id, Attribute& attribute, AttributeRole role) {
    if (role == AttributeRole::kKeep || role == AttributeRole::kExtent || role == AttributeRole::kName) return true;
    if (role == AttributeRole::kText) return false;
    const Ledger::Item item = {.node = id, .attribute = attribute.name, .is_linked = role == AttributeRole::kLinked};
    if (role == AttributeRole::kOpaque) {
      const bool stays = keeps_opaque(graph_, item, policy_.opaque);
      if (stays) keep(item, attribute.value, Reason::kOpaque);
      if (!stays) ledger_.dropped.push_back(item);
      return stays;
    }
    if (policy_.keep_weights) return true;
    AttributeValue fresh = attribute.value;
    if (role != AttributeRole::kLinked && !redraw(item, fresh, role)) return true;
    if (policy_.spared.contains(item_key(graph_, item))) {
      keep(item, attribute.value, Reason::kSpared);
      return true;
    }
    attribute.value = std::move(fresh);
    ledger_.replaced.push_back(item);
    const bool is_guessed = flow_.facts(id).custom && role == AttributeRole::kTunable;
    if (is_guessed && !is_float(as_tensor(attribute.value).value_or(Tensor{}).dtype))
      ledger_.unlisted_readers.insert(printable(graph_.op_of(graph_.nodes[id])));
    return true;
  }

  /// False if all of it stays.
  bool redraw(const Ledger::Item& item, AttributeValue& value, AttributeRole role) {
    const uint64_t seed = next_seed(item.node);
    const std::optional<Tensor> data = as_tensor(value);
    const std::optional<Readings> readings = readings_of(item, role);
    if (!readings || !data || data->number_count() < data->count()) {
      Redrawer redrawer(role, seed, readings_.sizes, policy_.traits, renamer_);
      std::visit(redrawer, value);
      if (!redrawer.has_replaced() && role != AttributeRole::kTunable) keep(item, value, Reason::kWellKnown);
      return redrawer.has_replaced();
    }
    const ConstantPolicy chosen = policy_for(*data, *readings, readings_.sizes, /*is_quantized=*/false);
    if (const auto reason = settle(chosen, graph_, item, policy_.opaque, ledger_)) {
      keep(item, value, *reason);
      return false;
    }
    assign(value,
           with_traits(stand_in_constant(*data, *readings, seed, renamer_), *data, *readings, policy_.traits, seed));
    return true;
  }

  /// For an attribute that is a constant like any other, but for where it is written.
  std::optional<Readings> readings_of(const Ledger::Item& item, AttributeRole role) const {
    if (role == AttributeRole::kConstant) return readings_of_constant(graph_.nodes[item.node], item.attribute);
    const auto literal = readings_.literals.find(item.node);
    const bool is_known = literal != readings_.literals.end();
    if (role == AttributeRole::kOperand) return is_known ? literal->second : Readings{.as_data = true};
    const bool is_bound = role == AttributeRole::kLowerBound || role == AttributeRole::kUpperBound;
    const bool steers = is_known && (literal->second.as_structure || literal->second.as_index());
    return is_bound && steers ? std::optional(literal->second) : std::nullopt;
  }

  /// Those of the values that an attribute becomes: the node's own result, or those inside a call.
  Readings readings_of_constant(const Node& node, const std::string& name) const {
    Readings all;
    const auto add_result = [&](const Node& of) {
      if (of.output(0) != kNone) all.merge(readings_.values[of.output(0)]);
    };
    if (node.callee == kNone) {
      add_result(node);
      return all;
    }
    for (const ParameterUse& inner : find_parameter_uses(graph_, node.callee, name))
      add_result(graph_.nodes[inner.node]);
    return all;
  }

  /// A new bound may lie on the wrong side of one that has stayed.
  static void order_bounds(std::vector<Attribute>& attributes, const std::vector<AttributeRole>& roles) {
    const auto bound = [&](AttributeRole role) -> AttributeValue* {
      const auto found = std::ranges::find(roles, role);
      return found != roles.end() ? &attributes[found - roles.begin()].value : nullptr;
    };
    AttributeValue* lower = bound(AttributeRole::kLowerBound);
    AttributeValue* upper = bound(AttributeRole::kUpperBound);
    const std::optional<Tensor> low = lower != nullptr ? as_tensor(*lower) : std::nullopt;
    const std::optional<Tensor> high = upper != nullptr ? as_tensor(*upper) : std::nullopt;
    if (!low || !high || low->number_count() != 1 || high->number_count() != 1) return;
    const double least = low->numbers()[0];
    const double most = high->numbers()[0];
    if (least < most) return;
    if (most > 0) return assign(*upper, Tensor::filled(high->dtype, high->shape, std::floor(2 * least + 1)));
    assign(*lower, Tensor::filled(low->dtype, low->shape, std::ceil(2 * most - 1)));
  }

  void redraw_linked(NodeId id) {
    const uint64_t seed = combine(policy_.seed, item_key(graph_.nodes[id]));
    Redrawer single(AttributeRole::kTunable, mix(seed), readings_.sizes, policy_.traits, renamer_);
    graph_.format->redraw_linked(graph_, graph_.nodes[id],
                                 {.seed = seed,
                                  .keeps_traits = policy_.traits.contains(Trait::kTrees),
                                  .stand_in = std::bind_front(&Redrawer::stand_in, &single)});
  }

  uint64_t next_seed(NodeId id) { return combine(combine(policy_.seed, item_key(graph_.nodes[id])), draws_[id]++); }

  void keep(const Ledger::Item& item, const AttributeValue& value, Reason reason) {
    const std::optional<Tensor> data = as_tensor(value);
    ledger_.kept.push_back({item, reason, searchable_content(value), data ? lone_number(*data) : ""});
  }

  Graph& graph_;
  const Dataflow& flow_;
  const GraphReadings& readings_;
  const DataPolicy& policy_;
  Renamer& renamer_;
  Ledger& ledger_;
  std::map<NodeId, uint64_t> draws_;
};

}  // namespace

void replace_attributes(Graph& graph, const Dataflow& flow, const GraphReadings& readings, const DataPolicy& policy,
                        Renamer& renamer, Ledger& ledger) {
  AttributeReplacer replacer(graph, flow, readings, policy, renamer, ledger);
  for (RegionId id = 0; id < std::ssize(graph.regions); ++id) {
    Region& region = graph.regions[id];
    for (const NodeId node : region.nodes) replacer.replace(node, graph.nodes[node].attributes);
    if (flow.caller(id) != kNone) {
      replacer.replace(flow.caller(id), region.parameters);
    } else {
      for (Attribute& parameter : region.parameters) parameter.value = std::monostate{};  // Nothing calls for them.
    }
  }
}

}  // namespace biopsy
