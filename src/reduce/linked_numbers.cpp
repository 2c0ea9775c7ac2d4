#include "reduce/linked_numbers.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "graph/print.h"
#include "reduce/shareable.h"

namespace biopsy::moves {
namespace {

auto& node_of(auto& graph, Key key) { return *std::ranges::find(graph.nodes, key, &Node::key); }

/// Nothing for an attribute that is not linked.
std::optional<Tensor> linked_data(const Graph& graph, const Node& node, const Attribute& attribute) {
  if (graph.format->attribute_role(graph, node, attribute) != AttributeRole::kLinked) return std::nullopt;
  return as_tensor(attribute.value);
}

}  // namespace

std::optional<size_t> prune_linked(Search& search, Key node) {
  search.set_stage("pruning the forest");
  const Case whole = search.best();
  const Format& format = *whole.graph.format;
  const auto keeping = [&](std::span<const Key> /*removed*/, const std::vector<Key>& rest) -> std::optional<Case> {
    Case candidate = whole;
    candidate.stale = true;
    if (!format.keep_linked_parts(node_of(candidate.graph, node), rest)) return std::nullopt;
    return candidate;
  };
  const std::vector<Key> all = format.linked_parts(node_of(whole.graph, node));
  const std::vector<Key> kept = sweep(search, all, keeping, kMostListed);
  // One that keeps all its parts has yet to lose its own numbering.
  if (kept.size() > kMostListed || (kept == all && !search.accepts(keeping({}, all)))) return std::nullopt;
  const Graph& graph = search.best().graph;
  size_t count = 0;
  for (const Attribute& attribute : node_of(graph, node).attributes) {
    const std::optional<Tensor> data = linked_data(graph, node_of(graph, node), attribute);
    if (data && is_float(data->dtype))
      count += std::ranges::count_if(data->numbers(), [](double number) { return number != 0; });
  }
  return count;
}

bool edit_linked(Graph& graph, Key node, const NumberEdit& edit) {
  for (Attribute& attribute : node_of(graph, node).attributes) {
    const std::optional<Tensor> data = linked_data(graph, node_of(graph, node), attribute);
    if (!data || !is_float(data->dtype)) continue;
    std::vector<uint64_t> bits = data->bits();
    for (uint64_t& element : bits) {
      const std::optional<uint64_t> edited = edit(data->dtype, element);
      if (!edited) return false;
      element = *edited;
    }
    assign(attribute.value, Tensor::of_bits(data->dtype, data->shape, bits));
  }
  return true;
}

std::string describe_linked(const Graph& graph, Key node) {
  const Node& owner = node_of(graph, node);
  Names lists;
  for (const Attribute& attribute : owner.attributes) {
    const std::optional<Tensor> data = linked_data(graph, owner, attribute);
    if (data && is_float(data->dtype)) lists.push_back(attribute.name + " " + preview(*data, data->count()));
  }
  return fmt::format(
      "the forest of {}, which is a few branches of the original one with their tests, features and classes, and "
      "special or rounded numbers after theirs: {}",
      owner.op, fmt::join(lists, ", "));
}

}  // namespace biopsy::moves
