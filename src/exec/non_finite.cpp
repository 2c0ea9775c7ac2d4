#include "exec/non_finite.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "cut/selection.h"
#include "exec/region_view.h"
#include "graph/print.h"
#include "graph/statistics.h"

namespace biopsy {
namespace {

std::string describe_range(const Statistics& figures) {
  if (figures.count > 0 && figures.nans + figures.infinities == figures.count) return "holds no finite number";
  return fmt::format("lies in [{:.6g}, {:.6g}]{}", figures.low, figures.high,
                     figures.finite() ? "" : ", and is not finite throughout");
}

std::optional<Statistics> figures_of(const RegionView& view, ValueId id) {
  const Value& value = view.graph.values[id];
  const auto found = view.values.find(value.key);
  if (found == view.values.end()) return value.data.transform(statistics);
  return found->second.kind == Datum::Kind::kTensor ? std::optional(statistics(found->second.tensor)) : std::nullopt;
}

bool holds_sought(const Statistics& figures, bool seeks_nan) {
  return (seeks_nan ? figures.nans : figures.infinities) > 0;
}

/// The nodes through which it reaches an output, in running order. Nothing if no output holds it.
std::optional<std::vector<NodeId>> carriers(const RegionView& view, const Dataflow& flow, bool seeks_nan) {
  const auto holds_it = [&](ValueId id) {
    const auto figures = figures_of(view, id);
    return figures && holds_sought(*figures, seeks_nan);
  };
  std::set<ValueId> reached;
  reached.insert_range(view.graph.main().outputs | std::views::filter(holds_it));
  if (reached.empty()) return std::nullopt;
  std::vector<NodeId> nodes;
  for (const NodeId id : flow.topological_order(kMainRegion) | std::views::reverse) {
    const Node& node = view.graph.nodes[id];
    const auto is_reached = [&](ValueId result) { return reached.contains(result); };
    if (view.graph.is_constant(node) || std::ranges::none_of(node.outputs, is_reached)) continue;
    nodes.push_back(id);
    reached.insert_range(flow.reads(id) | std::views::filter(holds_it));
  }
  std::ranges::reverse(nodes);
  return nodes;
}

/// Such as the fill of a mask.
bool has_it_as_attribute(const Node& node, bool seeks_nan) {
  return std::ranges::any_of(node.attributes, [&](const Attribute& attribute) {
    const std::optional<Tensor> numbers = as_tensor(attribute.value);
    return numbers && is_float(numbers->dtype) && holds_sought(statistics(*numbers), seeks_nan);
  });
}

/// For a node that is given NaN. One in another place may have spread there, as in a softmax, or be new. So the node
/// runs again with each NaN replaced by a neighbour, and one that is still in such a place is new.
bool adds_nan(const RegionView& view, const Dataflow& flow, NodeId node, const Recorder& recorder) {
  const Value& result = view.graph.values[view.graph.nodes[node].output(0)];
  const auto recorded = view.values.find(result.key);
  if (recorded == view.values.end() || !flow.facts(node).bindings.empty()) return false;
  const auto is_nan = [](double number) { return std::isnan(number); };
  const Tensor& before = recorded->second.tensor;
  std::vector<double> unexplained = before.numbers();
  Recording cleaned = view.values;
  for (const ValueId id : flow.reads(node)) {
    const auto figures = figures_of(view, id);
    if (!figures || figures->nans == 0) continue;
    const auto operand = cleaned.find(view.graph.values[id].key);
    if (operand == cleaned.end() || operand->second.tensor.shape != before.shape) return false;
    Tensor& tensor = operand->second.tensor;
    std::vector<double> numbers = tensor.numbers();
    const auto neighbour = std::ranges::find_if_not(numbers, is_nan);
    if (neighbour == numbers.end() || numbers.size() != unexplained.size()) return false;
    for (size_t i = 0; i < numbers.size(); ++i) {
      if (!is_nan(numbers[i])) continue;
      unexplained[i] = 0;
      numbers[i] = *neighbour;
    }
    tensor = Tensor::of_numbers(tensor.dtype, tensor.shape, numbers);
  }
  if (std::ranges::none_of(unexplained, is_nan)) return false;
  const Recording again = record(cut(flow, select_nodes(flow, {node})), cleaned, recorder).values;
  if (!again.contains(result.key)) return false;
  const std::vector<double> after = again.at(result.key).tensor.numbers();
  return std::ranges::any_of(std::views::zip(unexplained, after),
                             [&](const auto& pair) { return is_nan(std::get<0>(pair)) && is_nan(std::get<1>(pair)); });
}

NonFiniteSource source_at(const RegionView& view, const Dataflow& flow, NodeId id, bool seeks_nan) {
  const Graph& graph = view.graph;
  const Node& node = graph.nodes[id];
  NonFiniteSource source = {
      .identity = fmt::format("{} {}", node.op, node.index), .main_node = node.key, .is_nan = seeks_nan};
  source.details.push_back(fmt::format("The {} that computes {} is the first node with {} result.", printable(node.op),
                                       label(graph, node.output(0)), seeks_nan ? "a NaN" : "an infinite"));
  for (const ValueId operand : flow.reads(id)) {
    const auto figures = figures_of(view, operand);
    if (!figures) continue;
    if (seeks_nan && figures->infinities > 0) source.identity += " of an infinity";
    source.details.push_back(fmt::format("Its operand {} {}.", label(graph, operand), describe_range(*figures)));
  }
  return source;
}

/// An infinity on the way to a NaN may be no more than an attention mask, so only the sought kind is followed.
std::optional<NonFiniteSource> search(const RegionView& view, const Recorder& recorder, bool seeks_nan) {
  const Dataflow flow(view.graph);
  const auto nodes = carriers(view, flow, seeks_nan);
  if (!nodes) return std::nullopt;
  for (const NodeId id : *nodes) {
    const Node& node = view.graph.nodes[id];
    bool is_given = has_it_as_attribute(node, seeks_nan);
    for (const Binding& binding : flow.facts(id).bindings) {
      auto inner = search(view_region(view, flow, binding.region, recorder), recorder, seeks_nan);
      is_given |= inner.has_value();
      if (!inner || inner->is_given) continue;
      inner->main_node = node.key;
      return inner;
    }
    if (is_given) continue;
    const bool is_passed_on = std::ranges::any_of(flow.reads(id), [&](ValueId operand) {
      const auto figures = figures_of(view, operand);
      return figures && holds_sought(*figures, seeks_nan);
    });
    if (!is_passed_on || (seeks_nan && adds_nan(view, flow, id, recorder))) return source_at(view, flow, id, seeks_nan);
  }
  return NonFiniteSource{.is_given = true};
}

}  // namespace

std::optional<NonFiniteSource> find_non_finite_source(const RegionView& view, const Recorder& recorder) {
  auto of_nan = search(view, recorder, /*seeks_nan=*/true);
  if (of_nan && !of_nan->is_given) return of_nan;
  return search(view, recorder, /*seeks_nan=*/false).or_else([&] { return of_nan; });
}

}  // namespace biopsy
