#include "graph/edit.h"

#include <algorithm>

namespace biopsy {

void freeze(Graph& graph, RegionId region, ValueId value, Tensor data) {
  graph.values[value].type = data.type();
  graph.values[value].data = std::move(data);
  graph.regions[region].locals.push_back(value);
  std::erase(graph.main().inputs, value);
  for (Signature& signature : graph.signatures) {
    std::erase_if(signature.inputs, [&](const Signature::Alias& alias) { return alias.value == value; });
  }
}

void thaw(Graph& graph, ValueId value) {
  Region& main = graph.main();
  std::erase_if(main.nodes, [&](NodeId id) { return graph.nodes[id].output(0) == value; });
  std::erase(main.locals, value);
  graph.values[value].data.reset();
  if (std::ranges::contains(main.inputs, value)) return;
  main.inputs.push_back(value);
  for (Signature& signature : graph.signatures) {
    std::unordered_set<std::string> taken;
    for (const Signature::Alias& alias : signature.inputs) taken.insert(alias.name);
    const std::string& name = graph.values[value].name;
    signature.inputs.push_back({take_unique_name(taken, name.empty() ? "input" : name), value});
  }
}

void redirect(Graph& graph, ValueId from, ValueId to) {
  for (Node& node : graph.nodes) {
    for_each_operand(node, [&](ValueId& operand) { operand = operand == from ? to : operand; });
  }
  for (Region& region : graph.regions) std::ranges::replace(region.outputs, from, to);
  for (Signature& signature : graph.signatures) {
    for (Signature::Alias& alias : signature.outputs) alias.value = alias.value == from ? to : alias.value;
  }
}

void refine_type(Value& value, const Type& actual, bool pin) {
  Type& type = value.type;
  if (!actual.is_data()) return;
  if (!type.is_data()) type = actual;
  if (type.kind != Type::Kind::kTensor || !actual.dims) return;
  if (pin || !type.dims || type.dims->size() != actual.dims->size()) {
    type.dims = actual.dims;
    return;
  }
  for (size_t axis = 0; axis < type.dims->size(); ++axis) {
    Dim& dim = (*type.dims)[axis];
    (dim.known() ? dim.size : dim.nominal) = (*actual.dims)[axis].size;
  }
}

void make_names_unique(Graph& graph) {
  const Region& main = graph.main();
  std::unordered_set<ValueId> seen;
  std::unordered_set<std::string_view> names;
  std::vector<ValueId> clashing;
  const auto visit = [&](const std::vector<ValueId>& ids, bool needs_name) {
    for (const ValueId id : ids) {
      if (id == kNone || !seen.insert(id).second) continue;
      const std::string& name = graph.values[id].name;
      if (name.empty() ? needs_name : !names.insert(name).second) clashing.push_back(id);
    }
  };
  visit(main.inputs, true);
  visit(main.outputs, true);
  visit(main.locals, false);
  for (const NodeId node : main.nodes) visit(graph.nodes[node].outputs, false);
  if (clashing.empty()) return;

  std::unordered_set<std::string> taken;
  for (const Value& value : graph.values) taken.insert(value.name);
  for (const ValueId id : clashing) {
    std::string& name = graph.values[id].name;
    name = take_unique_name(taken, name.empty() ? "value" : name);
  }
}

std::string take_unique_name(std::unordered_set<std::string>& taken, const std::string& wanted) {
  std::string name = wanted;
  // Starting from the size keeps many clashes on one name from taking quadratic time.
  constexpr size_t kPlainTries = 8;
  for (size_t n = 1; !taken.insert(name).second; ++n) {
    name = wanted + "_" + std::to_string(n <= kPlainTries ? n : n + taken.size());
  }
  return name;
}

void merge_imports(std::vector<Import>& imports, const std::vector<Import>& more) {
  for (const Import& import : more) {
    const auto found = std::ranges::find(imports, import.domain, &Import::domain);
    if (found == imports.end()) {
      imports.push_back(import);
    } else {
      found->version = import.version;
    }
  }
}

void remap_quantization(Value& value, const std::function<ValueId(ValueId)>& map) {
  if (!value.quantization || value.quantization->scale_value == kNone) return;
  Quantization changed = *value.quantization;
  changed.scale_value = map(changed.scale_value);
  if (changed.zero_point_value != kNone) changed.zero_point_value = map(changed.zero_point_value);
  value.quantization = std::make_shared<const Quantization>(std::move(changed));
}

}  // namespace biopsy
