#include "anonymize/names.h"

#include <algorithm>
#include <set>

#include "graph/format.h"

namespace biopsy {
namespace {

class NameWalker {
 public:
  NameWalker(Graph& graph, const std::function<void(NameKind, std::string&)>& visit)
      : graph_(graph), visit_(visit), visited_(graph.values.size()) {
    // A domain keeps its name while a runtime has to find an operator in it.
    for (const Region& region : graph.regions) {
      if (region.is_function && !graph.format->is_public_domain(region.domain)) private_domains_.insert(region.domain);
    }
    for (const Node& node : graph.nodes) {
      if (node.callee == kNone) private_domains_.erase(node.domain);
    }
    named_by_runtime_.insert_range(values_named_by_runtime(graph));
  }

  void run() && {
    for (Region& region : graph_.regions) walk_region(region);
    for (ValueId id = 0; id < std::ssize(graph_.values); ++id) walk_value(id);
    for (Signature& signature : graph_.signatures) {
      visit_(NameKind::kSignature, signature.name);
      for (Signature::Alias& alias : signature.inputs) visit_(NameKind::kValue, alias.name);
      for (Signature::Alias& alias : signature.outputs) visit_(NameKind::kValue, alias.name);
    }
    walk_imports(graph_.imports);
  }

 private:
  void walk_imports(std::vector<Import>& imports) {
    for (Import& import : imports) {
      if (private_domains_.contains(import.domain)) visit_(NameKind::kDomain, import.domain);
    }
  }

  void walk_type(Type& type) {
    for (Type& element : type.elements) walk_type(element);
    if (!type.dims) return;
    for (Dim& dim : *type.dims) visit_(NameKind::kDimension, dim.symbol);
  }

  void walk_value(ValueId id) {
    if (id == kNone || visited_[id]) return;
    visited_[id] = true;
    if (!named_by_runtime_.contains(id)) visit_(NameKind::kValue, graph_.values[id].name);
    walk_type(graph_.values[id].type);
  }

  void walk_node(Node& node) {
    for_each_operand(node, [&](ValueId id) { walk_value(id); });
    for (const ValueId id : node.outputs) walk_value(id);
    visit_(NameKind::kNode, node.name);
    for_each_attribute(node.attributes, [&](Attribute& attribute) {
      if (auto* type = std::get_if<Type>(&attribute.value)) walk_type(*type);
      if (auto* ref = std::get_if<ParameterRef>(&attribute.value); ref != nullptr && renames_parameters_) {
        visit_(NameKind::kParameter, ref->name);
      }
      auto* text = std::get_if<std::string>(&attribute.value);
      if (text != nullptr && graph_.format->attribute_role(graph_, node, attribute) == AttributeRole::kName) {
        visit_(NameKind::kResource, *text);
      }
    });
    if (node.callee == kNone || public_functions_.contains(node.callee)) return;
    for (Attribute& attribute : node.attributes) visit_(NameKind::kParameter, attribute.name);
  }

  void walk_region(Region& region) {
    const auto id = static_cast<RegionId>(&region - graph_.regions.data());
    renames_parameters_ = !inside_public_function_.contains(id);
    for (const NodeId node : region.nodes) walk_node(graph_.nodes[node]);
    for (const ValueId value : region.inputs) walk_value(value);
    for (const ValueId value : region.outputs) walk_value(value);
    walk_imports(region.imports);
    if (!region.is_function) return visit_(NameKind::kGraph, region.name);
    visit_(NameKind::kFunction, region.overload);
    if (private_domains_.contains(region.domain)) visit_(NameKind::kDomain, region.domain);
    if (public_functions_.contains(id)) return;
    visit_(NameKind::kFunction, region.name);
    for (Attribute& parameter : region.parameters) visit_(NameKind::kParameter, parameter.name);
  }

  std::set<RegionId> find_public_functions() const {
    std::set<RegionId> found;
    for (RegionId id = 0; id < std::ssize(graph_.regions); ++id) {
      if (graph_.regions[id].is_function && graph_.format->is_public_function(graph_.regions[id])) found.insert(id);
    }
    return found;
  }

  /// The functions, and their bodies at any depth.
  std::set<RegionId> with_bodies(std::set<RegionId> regions) const {
    for (std::vector<RegionId> pending(regions.begin(), regions.end()); !pending.empty();) {
      const Region& region = graph_.regions[pending.back()];
      pending.pop_back();
      for (const NodeId node : region.nodes) {
        for_each_region(graph_.nodes[node], [&](RegionId inner) {
          if (!graph_.regions[inner].is_function && regions.insert(inner).second) pending.push_back(inner);
        });
      }
    }
    return regions;
  }

  Graph& graph_;
  const std::function<void(NameKind, std::string&)>& visit_;
  std::vector<bool> visited_;
  std::set<std::string> private_domains_;
  std::set<ValueId> named_by_runtime_;
  std::set<RegionId> public_functions_ = find_public_functions();
  std::set<RegionId> inside_public_function_ = with_bodies(public_functions_);
  bool renames_parameters_ = true;
};

}  // namespace

std::vector<ValueId> values_named_by_runtime(const Graph& graph) {
  std::vector<ValueId> values;
  for (const Node& node : graph.nodes) {
    bool has_regions = false;
    for_each_region(node, [&](RegionId /*region*/) { has_regions = true; });
    if (has_regions) values.append_range(graph.format->facts(graph, node).named_by_runtime);
  }
  return values;
}

void for_each_name(Graph& graph, const std::function<void(NameKind, std::string&)>& visit) {
  NameWalker(graph, visit).run();
}

void rename_all(Graph& graph, Renamer& renamer) {
  for_each_name(graph, [&](NameKind /*kind*/, const std::string& name) { renamer.reserve(name); });
  for_each_name(graph, [&](NameKind kind, std::string& name) { name = renamer.rename(kind, name); });
}

}  // namespace biopsy
