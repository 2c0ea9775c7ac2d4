#include "graph/inline.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/hash.h"
#include "graph/edit.h"

namespace biopsy {
namespace {

void bind_parameters(Node& node, const Node& call, const Region& function) {
  std::erase_if(node.attributes, [&](Attribute& attribute) {
    const auto* ref = std::get_if<ParameterRef>(&attribute.value);
    if (ref == nullptr) return false;
    for (const std::vector<Attribute>* list : {&call.attributes, &function.parameters}) {
      const auto found = std::ranges::find(*list, ref->name, &Attribute::name);
      if (found == list->end() || std::holds_alternative<std::monostate>(found->value)) continue;
      attribute.value = found->value;
      attribute.origin = found->origin;
      return false;
    }
    return true;
  });
}

/// Copies a region's content, bodies included, under new keys and unused names.
class Inliner {
 public:
  Inliner(const Dataflow& flow, NodeId node) : old_(flow.graph()), call_(old_.nodes[node]), graph_(old_) {
    std::vector<RegionId> own;
    for_each_region(call_, [&](RegionId region) { own.push_back(region); });
    for (ValueId id = 0; id < std::ssize(old_.values); ++id) {
      if (!std::ranges::contains(own, flow.owner(id))) names_.insert(old_.values[id].name);
    }
  }

  std::optional<Graph> run(NodeId node, const Binding& binding) && {
    const Region& region = old_.regions[binding.region];
    if (!bind_inputs(region, binding)) return std::nullopt;
    if (region.is_function) function_ = &region;
    const Region copy = copy_content(region);

    std::vector<NodeId>& nodes = graph_.main().nodes;
    nodes.insert(nodes.erase(std::ranges::find(nodes, node)), copy.nodes.begin(), copy.nodes.end());
    graph_.main().locals.insert(graph_.main().locals.end(), copy.locals.begin(), copy.locals.end());
    merge_imports(graph_.imports, region.imports);

    for (const ValueId target : call_.outputs) {
      if (target == kNone) continue;
      const auto found = std::ranges::find(binding.outputs, target, &Binding::Output::target);
      const auto position = static_cast<size_t>(found - binding.outputs.begin());
      if (found == binding.outputs.end() || found->stacked || position >= copy.outputs.size()) return std::nullopt;
      const ValueId result = copy.outputs[position];
      if (result == kNone) return std::nullopt;
      if (!graph_.values[result].type.dims) graph_.values[result].type = old_.values[target].type;
      redirect(graph_, target, result);
    }
    return compact(graph_);
  }

  /// The graph with every call of the function going to a copy of it.
  Graph call_a_copy(RegionId function) && {
    Region copy = copy_content(old_.regions[function]);
    const auto id = static_cast<RegionId>(graph_.regions.size());
    graph_.regions.push_back(std::move(copy));
    for (Node& node : graph_.nodes) {
      for_each_region(node, [&](RegionId& region) { region = region == function ? id : region; });
    }
    return std::move(graph_);
  }

 private:
  bool bind_inputs(const Region& region, const Binding& binding) {
    for (size_t i = 0; i < region.inputs.size(); ++i) {
      const ValueId input = region.inputs[i];
      if (old_.values[input].data) continue;
      const Binding::Input bound = i < binding.inputs.size() ? binding.inputs[i] : Binding::Input{};
      if (bound.slice_axis) return false;
      if (bound.source != kNone || region.is_function) {
        values_[input] = bound.source;
        continue;
      }
      const Type& type = old_.values[input].type;
      if (type.kind != Type::Kind::kTensor) return false;
      freeze(graph_, kMainRegion, define(input), Tensor::filled(type.dtype, type.nominal_shape(), bound.start));
    }
    return true;
  }

  ValueId define(ValueId id) {
    if (id == kNone) return kNone;
    if (const auto found = values_.find(id); found != values_.end()) return found->second;
    Value value = old_.values[id];
    value.key = combine(call_.key, value.key);
    if (!value.name.empty()) value.name = take_unique_name(names_, value.name);
    remap_quantization(value, [&](ValueId parameter) { return define(parameter); });
    return values_[id] = graph_.add(std::move(value));
  }

  /// A captured value stays what it is.
  ValueId lookup(ValueId id) const { return values_.contains(id) ? values_.at(id) : id; }

  Region copy_content(const Region& source) {
    Region copy = source;
    for (ValueId& value : copy.inputs) value = define(value);
    for (ValueId& value : copy.locals) value = define(value);
    for (const NodeId id : source.nodes) {
      for (const ValueId value : old_.nodes[id].outputs) define(value);
    }
    for (NodeId& id : copy.nodes) id = copy_node(old_.nodes[id]);
    for (ValueId& value : copy.outputs) value = lookup(value);
    return copy;
  }

  NodeId copy_node(Node node) {
    node.key = combine(call_.key, node.key);
    // Node names have to be unique too, and a function may be inlined many times.
    if (!node.name.empty()) node.name += "_" + std::to_string(graph_.nodes.size());
    for_each_operand(node, [&](ValueId& value) { value = lookup(value); });
    for (ValueId& value : node.outputs) value = define(value);
    for_each_region(node, [&](RegionId& region) { region = copy_body(region); });
    if (function_ != nullptr) bind_parameters(node, call_, *function_);
    return graph_.add(std::move(node));
  }

  RegionId copy_body(RegionId id) {
    if (old_.regions[id].is_function) return id;
    const auto [entry, is_new] = regions_.emplace(id, graph_.regions.size());
    const RegionId copy = entry->second;
    if (is_new) {
      graph_.regions.emplace_back();
      Region content = copy_content(old_.regions[id]);
      graph_.regions[copy] = std::move(content);
    }
    return copy;
  }

  const Graph& old_;
  const Node& call_;
  const Region* function_ = nullptr;
  Graph graph_;
  std::unordered_set<std::string> names_;
  std::unordered_map<ValueId, ValueId> values_;
  std::unordered_map<RegionId, RegionId> regions_;
};

/// Binds the main region's nodes and those of their bodies. Functions that they call have parameters of their own.
void bind_all_parameters(Graph& graph, const Node& call, const Region& function) {
  std::vector<RegionId> pending = {kMainRegion};
  for (size_t next = 0; next < pending.size();) {
    for (const NodeId id : graph.regions[pending[next++]].nodes) {
      for_each_region(graph.nodes[id], [&](RegionId inner) {
        if (!graph.regions[inner].is_function && !std::ranges::contains(pending, inner)) pending.push_back(inner);
      });
      bind_parameters(graph.nodes[id], call, function);
    }
  }
}

bool calls_itself(const Graph& graph, RegionId region) {
  std::unordered_set<RegionId> reached;
  for (std::vector<RegionId> pending = {region}; !pending.empty();) {
    const Region& next = graph.regions[pending.back()];
    pending.pop_back();
    for (const NodeId id : next.nodes) {
      for_each_region(graph.nodes[id], [&](RegionId inner) {
        if (reached.insert(inner).second) pending.push_back(inner);
      });
    }
  }
  return reached.contains(region);
}

/// A recursive function cannot be both the main region and one that it calls.
Graph cut_from_region(const Dataflow& flow, const Selection& selection) {
  if (!calls_itself(flow.graph(), selection.region)) return cut(flow, selection);
  const Graph unrolled = Inliner(flow, flow.caller(selection.region)).call_a_copy(selection.region);
  return cut(Dataflow(unrolled), selection);
}

}  // namespace

std::optional<Graph> inline_region(const Dataflow& flow, NodeId node, const Binding& binding) {
  if (binding.runs == Binding::Runs::kAsHelper) return std::nullopt;
  return Inliner(flow, node).run(node, binding);
}

Graph hoist(const Dataflow& flow, const Selection& selection) {
  Graph result = cut_from_region(flow, selection);
  std::unordered_set<RegionId> visited;
  for (RegionId id = selection.region; flow.caller(id) != kNone && visited.insert(id).second;) {
    const Region& region = flow.graph().regions[id];
    const NodeId caller = flow.caller(id);
    if (region.is_function) {
      bind_all_parameters(result, flow.graph().nodes[caller], region);
      merge_imports(result.imports, region.imports);
    }
    id = flow.region_of(caller);
  }
  return result;
}

}  // namespace biopsy
