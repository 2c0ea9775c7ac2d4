#include "anonymize/unusual.h"

#include <algorithm>

#include "anonymize/harmless.h"
#include "anonymize/readings.h"
#include "graph/format.h"

namespace biopsy {
namespace {

void add_integers(const std::optional<Tensor>& data, std::set<int64_t>& found) {
  if (!data || !is_integer(data->dtype) || data->count() > kLongestShape) return;
  if (data->number_count() < data->count()) return;
  for (const int64_t number : data->integers()) {
    // Exporters write "to the end" as a limit of either width.
    const bool is_usual = std::ranges::any_of(std::array{DType::kInt32, DType::kInt64}, [&](DType dtype) {
      return is_well_known(static_cast<double>(number), dtype);
    });
    if (!is_usual) found.insert(number);
  }
}

void add_settings(const Graph& graph, const Node& node, std::set<int64_t>& found) {
  for (const Attribute& attribute : node.attributes) {
    if (!std::holds_alternative<int64_t>(attribute.value) && !std::holds_alternative<Shape>(attribute.value)) continue;
    const AttributeRole role = graph.format->attribute_role(graph, node, attribute);
    if (role == AttributeRole::kKeep || role == AttributeRole::kExtent) add_integers(as_tensor(attribute.value), found);
  }
}

}  // namespace

std::set<int64_t> unusual_integers(const Graph& graph, const Ledger& ledger) {
  std::set<int64_t> found;
  for (const Ledger::Kept& kept : ledger.kept) {
    if (kept.reason != Ledger::Reason::kShape) continue;
    if (kept.item.value != kNone) {
      add_integers(graph.values[kept.item.value].data, found);
      continue;
    }
    for (const Attribute& attribute : graph.nodes[kept.item.node].attributes) {
      if (attribute.name == kept.item.attribute) add_integers(as_tensor(attribute.value), found);
    }
  }
  for (const Node& node : graph.nodes) add_settings(graph, node, found);
  for (const Value& value : graph.values) {
    if (!value.type.dims) continue;
    for (const Dim& dim : *value.type.dims) found.erase(dim.size);
  }
  return found;
}

}  // namespace biopsy
