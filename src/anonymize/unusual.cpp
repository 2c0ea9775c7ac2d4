#include "anonymize/unusual.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "anonymize/harmless.h"
#include "anonymize/readings.h"
#include "graph/format.h"

namespace biopsy {
namespace {

struct Found {
  std::set<int64_t> integers;
  std::set<float> fractions;
};

void add_numbers(const std::optional<Tensor>& data, Found& found) {
  if (!data || data->strings || data->count() > kLongestShape || data->number_count() < data->count()) return;
  if (is_float(data->dtype)) {
    for (const double number : data->numbers()) {
      if (std::isfinite(number) && !is_well_known(number, data->dtype))
        found.fractions.insert(static_cast<float>(number));
    }
  }
  if (!is_integer(data->dtype)) return;
  for (const int64_t number : data->integers()) {
    constexpr int64_t kSmall = 64;  // Kernels, strides and the numbers of types.
    const bool is_usual =
        (number >= -kSmall && number <= kSmall) || is_well_known(static_cast<double>(number), DType::kInt64);
    if (!is_usual) found.integers.insert(number);
  }
}

void add_settings(const Graph& graph, const Node& node, Found& found) {
  for (const Attribute& attribute : node.attributes) {
    const AttributeRole role = graph.format->attribute_role(graph, node, attribute);
    if (role == AttributeRole::kKeep || role == AttributeRole::kExtent) add_numbers(as_tensor(attribute.value), found);
  }
}

}  // namespace

std::vector<std::string> unusual_numbers(const Graph& graph, const Ledger& ledger) {
  Found found;
  for (const Ledger::Kept& kept : ledger.kept) {
    if (kept.reason != Ledger::Reason::kShape) continue;
    if (kept.item.value != kNone) {
      add_numbers(graph.values[kept.item.value].data, found);
      continue;
    }
    for (const Attribute& attribute : graph.nodes[kept.item.node].attributes) {
      if (attribute.name == kept.item.attribute) add_numbers(as_tensor(attribute.value), found);
    }
  }
  for (const Node& node : graph.nodes) add_settings(graph, node, found);
  for (const Value& value : graph.values) {
    if (!value.type.dims) continue;
    for (const Dim& dim : *value.type.dims) found.integers.erase(dim.size);
  }
  std::vector<std::string> texts;
  texts.reserve(found.integers.size() + found.fractions.size());
  for (const int64_t number : found.integers) texts.push_back(fmt::to_string(number));
  for (const float number : found.fractions) texts.push_back(fmt::to_string(number));
  return texts;
}

}  // namespace biopsy
