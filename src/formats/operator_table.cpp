#include "formats/operator_table.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.h"

namespace biopsy {

OperatorTable::OperatorTable(std::initializer_list<Row> rows) {
  for (const Row& row : rows) {
    for (std::string& op : split(row.ops, " ")) rows_.emplace(std::move(op), row);
  }
}

Facts OperatorTable::facts(const Node& node) const {
  Facts facts = {.operands = std::vector<Use>(node.inputs.size())};
  const auto found = rows_.find(node.op);
  facts.unlisted = found == rows_.end();
  if (facts.unlisted) return facts;
  const Row& row = found->second;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (i < row.operands.size()) {
      facts.operands[i].role = row.operands[i];
    } else if ((row.traits & kVariadic) != 0) {
      facts.operands[i].role = row.operands.back();
    }
  }
  facts.random = (row.traits & kRandom) != 0;
  facts.decides = (row.traits & kDecides) != 0;
  facts.rectifies = (row.traits & kRectifies) != 0;
  facts.subtracts = (row.traits & kSubtracts) != 0;
  facts.wraps = (row.traits & kWraps) != 0;
  return facts;
}

AttributeRole more_private(AttributeRole first, AttributeRole second) {
  const auto privacy_of = [](AttributeRole role) {
    switch (role) {
      case AttributeRole::kKeep:
      case AttributeRole::kExtent: return 0;
      case AttributeRole::kName: return 1;
      case AttributeRole::kTunable:
      case AttributeRole::kLowerBound:
      case AttributeRole::kUpperBound: return 2;
      case AttributeRole::kOperand:
      case AttributeRole::kConstant: return 3;
      case AttributeRole::kLearned:
      case AttributeRole::kPositive:
      case AttributeRole::kAscending:
      case AttributeRole::kIndex:
      case AttributeRole::kLinked: return 4;
      case AttributeRole::kVocabulary: return 5;
      case AttributeRole::kText: return 6;
      case AttributeRole::kOpaque: return 7;
    }
    std::unreachable();
  };
  return privacy_of(second) > privacy_of(first) ? second : first;
}

bool holds_fractions(const AttributeValue& value) {
  return std::holds_alternative<double>(value) || std::holds_alternative<std::vector<double>>(value);
}

bool is_short_list_of_integers(const AttributeValue& value) {
  constexpr size_t kLongestSetting = 16;  // Padding for rank 8.
  const auto* integers = std::get_if<Shape>(&value);
  return integers != nullptr ? integers->size() <= kLongestSetting : std::holds_alternative<int64_t>(value);
}

int64_t size_along(const Graph& graph, ValueId value, int64_t axis) {
  if (value == kNone) return 0;
  const auto& dims = graph.values[value].type.dims;
  if (!dims) return 0;
  if (axis < 0) axis += std::ssize(*dims);
  return axis >= 0 && axis < std::ssize(*dims) ? std::max<int64_t>((*dims)[axis].size, 0) : 0;
}

int64_t size_without(const Graph& graph, ValueId value, int64_t axis) {
  const int64_t size = size_along(graph, value, axis);
  const auto shape = size > 0 ? graph.values[value].type.static_shape() : std::nullopt;
  return shape ? static_cast<int64_t>(element_count(*shape)) / size : 0;
}

int64_t smallest_size(const Graph& graph, ValueId value, int64_t axes) {
  if (value == kNone) return 0;
  int64_t smallest = 0;
  for (const Dim& dim : graph.values[value].type.dims.value_or(std::vector<Dim>{})) {
    if (axes-- <= 0) break;
    if (dim.size > 0 && (smallest == 0 || dim.size < smallest)) smallest = dim.size;
  }
  return smallest;
}

int64_t largest_size(const Graph& graph, ValueId value) {
  int64_t largest = 0;
  if (value == kNone || !graph.values[value].type.dims) return largest;
  for (const Dim& dim : *graph.values[value].type.dims) largest = std::max(largest, dim.size);
  return largest;
}

void set_extent(Facts& facts, size_t operand, int64_t extent) {
  if (operand < facts.operands.size()) facts.operands[operand].extent = extent;
}

void set_tally(const Node& node, Facts& facts, Tally tally) {
  if (node.input(tally.operand) != kNone) facts.tally = tally;
}

std::optional<std::vector<int64_t>> integers_in(const Graph& graph, const Node& node, const Slot& slot) {
  constexpr uint64_t kLongest = 64;
  std::optional<Tensor> data;
  if (slot.operand != kNone && node.input(slot.operand) != kNone) data = graph.values[node.input(slot.operand)].data;
  for (const Attribute& attribute : node.attributes) {
    if (attribute.name == slot.attribute) data = as_tensor(attribute.value);
  }
  if (!data || !is_integer(data->dtype) || data->count() > kLongest) return std::nullopt;
  return data->integers();
}

Window window_along(const Graph& graph, const Node& node, int64_t axis, Slot start, Slot end) {
  const ValueId whole = node.input(0);
  axis = bounded(axis, INT32_MIN);
  if (axis < 0 && whole != kNone) axis += std::ssize(graph.values[whole].type.nominal_shape());
  return {whole, axis, size_along(graph, whole, axis), std::move(start), std::move(end)};
}

std::vector<Window> windows_between(const Graph& graph, const Node& node, const Slot& starts, const Slot& ends) {
  if (node.input(0) == kNone) return {};
  constexpr size_t kHighestRank = 8;
  const Type& whole = graph.values[node.input(0)].type;
  size_t rank = whole.dims ? whole.dims->size() : kHighestRank;
  if (starts.operand != kNone && size_along(graph, node.input(starts.operand), 0) > 0)
    rank = std::min<size_t>(size_along(graph, node.input(starts.operand), 0), kHighestRank);
  if (const auto known = integers_in(graph, node, starts)) rank = known->size();
  std::vector<Window> windows;
  for (size_t axis = 0; axis < rank; ++axis) {
    Window& window = windows.emplace_back(window_along(graph, node, static_cast<int64_t>(axis), starts, ends));
    window.start.element = axis;
    window.end.element = axis;
  }
  return windows;
}

std::vector<Window> windows_like(const Graph& graph, const Node& node, const Slot& starts, ValueId part) {
  std::vector<Window> windows = windows_between(graph, node, starts, {});
  for (Window& window : windows) window.length = std::max<int64_t>(size_along(graph, part, window.axis), 1);
  return windows;
}

std::vector<Window> windows_of_lengths(const Graph& graph, const Node& node, const Slot& starts, const Slot& lengths) {
  std::vector<Window> windows = windows_like(graph, node, starts, node.output(0));
  const std::vector<int64_t> known = integers_in(graph, node, lengths).value_or(std::vector<int64_t>{});
  std::erase_if(windows, [&](const Window& window) {
    return window.start.element < known.size() && known[window.start.element] < 0;
  });
  return windows;
}

std::vector<Window> strided_windows(const Graph& graph, const Node& node, const Slot& starts, const Slot& ends,
                                    const std::function<int64_t(const char*)>& mask) {
  constexpr size_t kBitsOfMask = 32;
  const int64_t from_an_edge = mask("begin_mask") | mask("end_mask");
  std::vector<Window> windows = windows_between(graph, node, starts, ends);
  std::erase_if(windows, [&](const Window& window) {
    return window.start.element < kBitsOfMask && ((from_an_edge >> window.start.element) & 1) != 0;
  });
  if ((mask("ellipsis_mask") | mask("new_axis_mask")) == 0) return windows;
  for (Window& window : windows) window.size = 0;  // The lists do not go axis by axis.
  return windows;
}

void set_power_roles(const Graph& graph, const Node& node, Facts& facts) {
  if (node.input(1) == kNone) return;
  constexpr uint64_t kEnoughToTell = 64;
  const auto& exponents = graph.values[node.inputs[1]].data;
  const auto is_whole = [](double number) { return number == std::round(number); };
  const bool whole = exponents && std::ranges::all_of(exponents->numbers(0, kEnoughToTell), is_whole);
  facts.operands[0].role = whole ? Role::kData : Role::kPositive;
  facts.operands[1].role = whole ? Role::kSteering : Role::kPositive;
}

Binding positional_binding(const Node& node, RegionId region, Binding::Runs runs, size_t first_input) {
  Binding binding = {.region = region, .runs = runs};
  for (size_t i = first_input; i < node.inputs.size(); ++i) binding.inputs.push_back({.source = node.inputs[i]});
  for (const ValueId output : node.outputs) binding.outputs.push_back({.target = output});
  return binding;
}

int64_t same_padding(int64_t size, int64_t kernel, int64_t stride, int64_t dilation) {
  const auto sane = [](int64_t number) { return bounded(number, 1); };
  const int64_t steps = (sane(size) - 1) / sane(stride);
  return std::max<int64_t>(0, steps * sane(stride) + (sane(kernel) - 1) * sane(dilation) + 1 - sane(size));
}

}  // namespace biopsy
