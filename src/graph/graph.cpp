#include "graph/graph.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "base/limits.h"

namespace biopsy {
namespace {

/// In a graph that was read from a file, that is the position from 1. Seeded data goes by it.
Key next_key(Key& last, size_t table_size) {
  last = std::max<Key>(last, table_size) + 1;
  return last;
}

}  // namespace

ValueId Graph::add(Value value) {
  if (value.key == 0) value.key = next_key(last_value_key, values.size());
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size() - 1);
}

NodeId Graph::add(Node node) {
  limits::check_nodes(nodes.size() + 1);
  if (node.key == 0) node.key = next_key(last_node_key, nodes.size());
  nodes.push_back(std::move(node));
  return static_cast<NodeId>(nodes.size() - 1);
}

std::vector<ValueId> Graph::required_inputs() const {
  std::vector<ValueId> required = main().inputs;
  std::erase_if(required, [&](ValueId id) { return values[id].data.has_value(); });
  return required;
}

size_t Graph::node_count() const {
  size_t count = 0;
  for (const Region& region : regions) {
    count += std::ranges::count_if(region.nodes, [&](NodeId id) { return !is_constant(nodes[id]); });
  }
  return count;
}

uint64_t Graph::constant_bytes() const {
  uint64_t total = 0;
  std::set<Bytes> seen;
  for (const Value& value : values) {
    if (value.data && (value.data->strings || seen.insert(value.data->bytes).second)) total += value.data->byte_size();
  }
  return total;
}

std::vector<std::string> port_names(const Graph& graph, const std::vector<ValueId>& ports, std::string_view prefix) {
  std::vector<std::string> names;
  std::unordered_map<std::string, ValueId> owners;
  for (const ValueId port : ports) {
    std::string name = graph.values[port].name;
    if (name.empty()) name = fmt::format("{}_{}", prefix, names.size());
    while (owners.try_emplace(name, port).first->second != port) name += fmt::format("_{}", names.size());
    names.push_back(std::move(name));
  }
  return names;
}

void assign(AttributeValue& value, const Tensor& tensor) {
  if (auto* whole = std::get_if<Tensor>(&value)) *whole = tensor;
  if (auto* one = std::get_if<double>(&value)) *one = tensor.numbers().at(0);
  if (auto* one = std::get_if<int64_t>(&value)) *one = tensor.integers().at(0);
  if (auto* all = std::get_if<std::vector<double>>(&value)) *all = tensor.numbers();
  if (auto* all = std::get_if<Shape>(&value)) *all = tensor.integers();
}

std::optional<Tensor> as_tensor(const AttributeValue& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return *tensor;
  if (const auto* one = std::get_if<double>(&value)) return Tensor::of_numbers(DType::kFloat32, {}, {one, 1});
  if (const auto* one = std::get_if<int64_t>(&value)) return Tensor::of_integers(DType::kInt64, {}, {one, 1});
  if (const auto* one = std::get_if<std::string>(&value)) return Tensor::of_strings({}, {*one});
  if (const auto* all = std::get_if<std::vector<double>>(&value)) {
    return Tensor::of_numbers(DType::kFloat32, {std::ssize(*all)}, *all);
  }
  if (const auto* all = std::get_if<std::vector<int64_t>>(&value)) {
    return Tensor::of_integers(DType::kInt64, {std::ssize(*all)}, *all);
  }
  if (const auto* all = std::get_if<std::vector<std::string>>(&value))
    return Tensor::of_strings({std::ssize(*all)}, *all);
  return std::nullopt;
}

}  // namespace biopsy
