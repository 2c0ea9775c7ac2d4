#include "anonymize/attributes.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "anonymize/harmless.h"
#include "anonymize/weights.h"
#include "graph/format.h"
#include "graph/parameters.h"

namespace biopsy {
namespace {

using Reason = Ledger::Reason;

/// Each overload gives the content new values that suit its role.
class Redrawer {
 public:
  Redrawer(AttributeRole role, uint64_t seed, Renamer& renamer) : role_(role), random_(seed), renamer_(renamer) {}

  void operator()(std::string& word) {
    renamer_.reserve(word);
    word = renamer_.rename(NameKind::kWord, word);
  }
  void operator()(std::vector<std::string>& words) {
    for (const std::string& word : words) renamer_.reserve(word);
    for (std::string& word : words) (*this)(word);
  }
  void operator()(double& number) { number = draw({number})[0]; }
  void operator()(int64_t& integer) {
    if (role_ == AttributeRole::kIndices) {  // Its table reaches further than these, or it would be a plain index.
      integer = integer < 0 ? -1 : static_cast<int64_t>(random_.below(3));
      return;
    }
    integer = static_cast<int64_t>(random_.below(8));
    if (role_ == AttributeRole::kPositive) integer += 1;
    if (role_ == AttributeRole::kNegative) integer -= 8;
  }
  void operator()(std::vector<double>& numbers) { numbers = draw(numbers); }
  void operator()(std::vector<int64_t>& integers) {
    if (role_ == AttributeRole::kVocabulary) return number_by_appearance(integers);
    const int64_t largest = role_ == AttributeRole::kIndices && !integers.empty() ? std::ranges::max(integers) : 7;
    for (int64_t& integer : integers)
      integer = static_cast<int64_t>(random_.below(std::max<int64_t>(largest, 0) + uint64_t{1}));
  }
  void operator()(Tensor& tensor) {
    if (role_ == AttributeRole::kVocabulary && !tensor.strings) {
      const std::vector<double> numbers = draw(tensor.numbers());
      tensor = Tensor::of_numbers(tensor.dtype, tensor.shape, numbers);
    } else if (tensor.strings || tensor.number_count() >= tensor.count()) {
      tensor = replacement(tensor, range(), random_.next(), renamer_);
    } else {
      tensor.bytes = Bytes();  // It is cut short, and may claim any size.
    }
  }
  void operator()(std::vector<Attribute>& items) {
    for (Attribute& item : items) std::visit(*this, item.value);
  }
  void operator()(auto& /*no_content*/) {}

 private:
  Interval range() const {
    if (role_ == AttributeRole::kPositive) return {0.25, 1};
    return role_ == AttributeRole::kNegative ? Interval{-1, -0.25} : Interval{-1, 1};
  }

  /// Keeps equal items equal and distinct ones distinct, and nothing else about them.
  template <typename T>
  static void number_by_appearance(std::vector<T>& items) {
    std::map<T, T> numbers;
    for (T& item : items) {
      if (!std::isnan(item)) item = numbers.try_emplace(item, numbers.size()).first->second;
    }
  }

  std::vector<double> draw(std::vector<double> numbers) {
    if (role_ == AttributeRole::kVocabulary) {
      number_by_appearance(numbers);
      return numbers;
    }
    for (double& number : numbers) number = static_cast<float>(random_.uniform(range().low, range().high));
    if (role_ == AttributeRole::kAscending) std::ranges::sort(numbers);
    return numbers;
  }

  AttributeRole role_;
  Random random_;
  Renamer& renamer_;
};

/// Calls `visit` on each list of floating-point numbers in the value, a single one counting as a list.
template <typename Visit>
void for_each_fraction_list(AttributeValue& value, const Visit& visit) {
  if (auto* one = std::get_if<double>(&value)) visit(std::span(one, 1));
  if (auto* all = std::get_if<std::vector<double>>(&value)) visit(std::span(*all));
  if (auto* items = std::get_if<std::vector<Attribute>>(&value)) {
    for (Attribute& item : *items) for_each_fraction_list(item.value, visit);
  }
}

/// Redraws the numbers that no person wrote. Each keeps its sign and its side of 1, by which kernels choose a formula.
void retune(std::span<double> numbers, Random& random) {
  const bool is_range = numbers.size() == 2 && numbers[0] <= numbers[1];
  for (double& number : numbers) {
    if (is_hand_written(number)) continue;
    const double size = std::abs(number) < 1 ? random.uniform(0.25, 1) : random.uniform(1.25, 2);
    number = static_cast<float>(std::copysign(size, number));
  }
  if (is_range) std::ranges::sort(numbers);
}

/// The reverse of `as_tensor` for numbers, keeping the attribute's form.
void assign(AttributeValue& value, const Tensor& tensor) {
  if (auto* whole = std::get_if<Tensor>(&value)) *whole = tensor;
  if (auto* one = std::get_if<double>(&value)) *one = tensor.numbers().at(0);
  if (auto* one = std::get_if<int64_t>(&value)) *one = tensor.integers().at(0);
  if (auto* all = std::get_if<std::vector<double>>(&value)) *all = tensor.numbers();
  if (auto* all = std::get_if<Shape>(&value)) *all = tensor.integers();
}

bool has_content(const AttributeValue& value) {
  return std::holds_alternative<int64_t>(value) ||
         std::ranges::any_of(searchable_content(value), [](const Bytes& part) { return !part.empty(); });
}

/// Those of the values that an attribute becomes: the node's own result, or those inside a call.
Readings readings_of_constant(const Graph& graph, const std::vector<Readings>& readings, const Node& node,
                              const std::string& name) {
  Readings all;
  const auto add_result = [&](const Node& of) {
    if (of.output(0) != kNone) all.merge(readings[of.output(0)]);
  };
  if (node.callee == kNone) {
    add_result(node);
    return all;
  }
  for (const ParameterUse& inner : find_parameter_uses(graph, node.callee, name)) add_result(graph.nodes[inner.node]);
  return all;
}

class AttributeReplacer {
 public:
  AttributeReplacer(const Graph& graph, const std::vector<Readings>& readings, const DataPolicy& policy,
                    Renamer& renamer, Ledger& ledger)
      : graph_(graph), readings_(readings), policy_(policy), renamer_(renamer), ledger_(ledger) {}

  /// `attributes` are the node's own, or the defaults of the function that it calls.
  void replace(NodeId id, std::vector<Attribute>& attributes) {
    std::vector<Attribute> staying;
    for (Attribute attribute : attributes) {
      if (!has_content(attribute.value) || replace_one(id, attribute)) staying.push_back(std::move(attribute));
    }
    attributes = std::move(staying);
  }

 private:
  /// False if the attribute has to go.
  bool replace_one(NodeId id, Attribute& attribute) {
    const Node& node = graph_.nodes[id];
    const AttributeRole role = graph_.format->attribute_role(graph_, node, attribute);
    const Ledger::Item item = {.node = id, .attribute = attribute.name};
    const auto keep = [&](Reason reason) {
      const std::optional<Tensor> data = as_tensor(attribute.value);
      ledger_.kept.push_back({item, reason, searchable_content(attribute.value), data ? lone_number(*data) : ""});
      return true;
    };
    if (role == AttributeRole::kText) return false;
    if (role == AttributeRole::kOpaque) {
      if (keeps_opaque(graph_, item, policy_.opaque)) return keep(Reason::kOpaque);
      ledger_.dropped.push_back(item);
      return false;
    }
    if (role == AttributeRole::kKeep || role == AttributeRole::kExtent || role == AttributeRole::kName) return true;
    if (policy_.keep_weights) return true;
    if (role == AttributeRole::kTunable && is_set_by_hand(attribute.value)) return true;
    if (policy_.spared.contains(item_key(node))) return keep(Reason::kSpared);
    const uint64_t seed = combine(combine(policy_.seed, item_key(node)), ledger_.replaced.size());
    const std::optional<Tensor> data = as_tensor(attribute.value);
    if (role == AttributeRole::kConstant && data && data->number_count() >= data->count()) {
      const Readings readings = readings_of_constant(graph_, readings_, node, attribute.name);
      const Fate fate = fate_of(*data, readings, /*is_quantized=*/false);
      if (const auto reason = settle(fate, graph_, item, policy_.opaque, ledger_)) return keep(*reason);
      assign(attribute.value, stand_in_constant(*data, readings, seed, renamer_));
    } else if (role == AttributeRole::kTunable) {
      Random random(seed);
      for_each_fraction_list(attribute.value, [&](std::span<double> numbers) { retune(numbers, random); });
    } else if (role != AttributeRole::kVocabulary && role != AttributeRole::kIndices && data && data->shape.empty() &&
               data->number_count() == 1 && is_well_known(data->numbers()[0], data->dtype)) {
      return keep(Reason::kWellKnown);
    } else {
      std::visit(Redrawer(role, seed, renamer_), attribute.value);
    }
    ledger_.replaced.push_back(item);
    return true;
  }

  static bool is_set_by_hand(AttributeValue& value) {
    bool by_hand = true;
    for_each_fraction_list(
        value, [&](std::span<double> numbers) { by_hand = by_hand && std::ranges::all_of(numbers, is_hand_written); });
    return by_hand;
  }

  const Graph& graph_;
  const std::vector<Readings>& readings_;
  const DataPolicy& policy_;
  Renamer& renamer_;
  Ledger& ledger_;
};

}  // namespace

void replace_attributes(Graph& graph, const Dataflow& flow, const std::vector<Readings>& readings,
                        const DataPolicy& policy, Renamer& renamer, Ledger& ledger) {
  AttributeReplacer replacer(graph, readings, policy, renamer, ledger);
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
