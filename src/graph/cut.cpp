#include "graph/cut.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "graph/edit.h"

namespace biopsy {
namespace {

/// Copies a selection into a new graph: first finds everything that it reaches, then renumbers.
class Cutter {
 public:
  Cutter(const Dataflow& flow, const Selection& selection) : flow_(flow), old_(flow.graph()), selection_(selection) {}

  Graph run() && {
    main_nodes_.insert(selection_.nodes.begin(), selection_.nodes.end());
    const std::vector<ValueId> outputs = selection_.outputs ? *selection_.outputs : default_outputs();
    for (const ValueId value : selection_.inputs) reach_value(value);
    for (const NodeId node : in_order({main_nodes_.begin(), main_nodes_.end()})) reach_node(node);
    for (const ValueId value : outputs) reach_value(value);
    for (const RegionId region : selection_.entry_points) reach_region(region);

    result_ = {.format = old_.format, .imports = old_.imports, .edited = true, .anonymous = old_.anonymous};
    result_.origin = old_.origin;
    result_.last_value_key = old_.last_value_key;
    result_.last_node_key = old_.last_node_key;
    renumber();
    copy_main_region(outputs);
    for (const auto& [old_id, new_id] : regions_) copy_inner_region(old_id);
    for (const ValueId value : reached_) {
      if (!flow_.is_local(value)) continue;
      const auto owner = regions_.find(flow_.owner(value));
      result_.regions[owner == regions_.end() ? kMainRegion : owner->second].locals.push_back(values_[value]);
    }
    for (Region& region : result_.regions) std::ranges::sort(region.locals);
    make_names_unique(result_);
    copy_signature();
    for (const RegionId region : selection_.entry_points) copy_other_signatures(region);
    return std::move(result_);
  }

 private:
  /// Helpers from the regions around come first, the outermost before the others.
  std::vector<NodeId> in_order(std::vector<NodeId> nodes) const {
    std::unordered_map<RegionId, int> distances;
    for (RegionId region = selection_.region; distances.emplace(region, distances.size()).second;) {
      if (flow_.caller(region) != kNone) region = flow_.region_of(flow_.caller(region));
    }
    std::ranges::sort(nodes, {}, [&](NodeId id) {
      return std::tuple(-distances[flow_.region_of(id)], flow_.region_of(id), flow_.position(id));
    });
    return nodes;
  }

  std::vector<ValueId> default_outputs() const {
    std::vector<ValueId> outputs;
    for (const NodeId id : in_order(selection_.nodes)) {
      if (old_.is_constant(old_.nodes[id])) continue;
      for (const ValueId value : old_.nodes[id].outputs) {
        if (value == kNone) continue;
        const Type::Kind kind = old_.values[value].type.kind;
        const bool read = std::ranges::any_of(flow_.readers(value), [&](NodeId n) { return main_nodes_.contains(n); });
        const bool was_output = flow_.owner(value) == selection_.region && flow_.output_position(value) != kNone;
        if (was_output || (!read && kind != Type::Kind::kHandle && kind != Type::Kind::kToken))
          outputs.push_back(value);
      }
    }
    std::ranges::stable_sort(outputs, {}, [&](ValueId v) { return static_cast<uint32_t>(flow_.output_position(v)); });
    return outputs;
  }

  void reach_value(ValueId id) {
    if (id == kNone || !values_.emplace(id, kNone).second) return;
    reached_.push_back(id);
    const Value& value = old_.values[id];
    const NodeId producer = flow_.producer(id);
    if (producer != kNone && old_.is_constant(old_.nodes[producer])) constant_nodes_.push_back(producer);
    if (value.quantization) {
      reach_value(value.quantization->scale_value);
      reach_value(value.quantization->zero_point_value);
    }
  }

  void reach_node(NodeId id) {
    const Node& node = old_.nodes[id];
    for_each_operand(node, [&](ValueId value) { reach_value(value); });
    for (const ValueId value : node.outputs) reach_value(value);
    for_each_region(node, [&](RegionId region) { reach_region(region); });
  }

  void reach_region(RegionId id) {
    if (!regions_.emplace(id, kNone).second) return;
    const Region& region = old_.regions[id];
    for (const ValueId value : region.inputs) reach_value(value);
    for (const NodeId node : region.nodes) {
      if (!old_.is_constant(old_.nodes[node])) reach_node(node);
    }
    for (const ValueId value : region.outputs) reach_value(value);
  }

  /// Values and regions keep their relative order.
  void renumber() {
    std::vector<ValueId> ascending = reached_;
    std::ranges::sort(ascending);
    result_.values.reserve(ascending.size());
    for (const ValueId id : ascending) values_[id] = result_.add(old_.values[id]);
    for (Value& value : result_.values) {
      remap_quantization(value, [&](ValueId id) { return values_[id]; });
    }
    RegionId next = kMainRegion;
    for (auto& [old_id, new_id] : regions_) new_id = ++next;
  }

  std::vector<ValueId> mapped(std::vector<ValueId> ids) const {
    for (ValueId& id : ids) id = id == kNone ? kNone : values_.at(id);
    return ids;
  }

  NodeId copy_node(NodeId id) {
    Node node = old_.nodes[id];
    for_each_operand(node, [&](ValueId& value) { value = values_.at(value); });
    for_each_region(node, [&](RegionId& region) { region = regions_.at(region); });
    node.outputs = mapped(std::move(node.outputs));
    return result_.add(std::move(node));
  }

  std::vector<ValueId> find_inputs() const {
    std::vector<ValueId> inputs;
    for (const ValueId value : reached_) {
      const bool was_input = flow_.input_position(value) != kNone;
      if (regions_.contains(flow_.owner(value)) || main_nodes_.contains(flow_.producer(value))) continue;
      // A default stays overridable, but a body's initializer is no input of a model.
      if (flow_.is_local(value) && !(was_input && flow_.owner(value) == kMainRegion)) continue;
      inputs.push_back(value);
    }
    std::ranges::stable_sort(inputs, {}, [&](ValueId value) {
      return static_cast<uint32_t>(flow_.owner(value) == selection_.region ? flow_.input_position(value) : kNone);
    });
    return inputs;
  }

  void copy_main_region(const std::vector<ValueId>& outputs) {
    for (const NodeId node : constant_nodes_) {
      if (!regions_.contains(flow_.region_of(node))) main_nodes_.insert(node);
    }
    const Region& source = old_.regions[selection_.region];
    Region main = {
        .name = source.name, .inputs = mapped(find_inputs()), .outputs = mapped(outputs), .index = source.index};
    if (!source.is_function) main.origin = source.origin;
    for (const NodeId node : in_order({main_nodes_.begin(), main_nodes_.end()})) main.nodes.push_back(copy_node(node));
    result_.regions.push_back(std::move(main));
    merge_imports(result_.imports, source.imports);
  }

  void copy_inner_region(RegionId id) {
    Region region = old_.regions[id];
    region.inputs = mapped(std::move(region.inputs));
    region.outputs = mapped(std::move(region.outputs));
    region.locals.clear();
    std::erase_if(region.nodes, [&](NodeId node) {
      return old_.is_constant(old_.nodes[node]) && !values_.contains(old_.nodes[node].outputs[0]);
    });
    for (NodeId& node : region.nodes) node = copy_node(node);
    result_.regions.push_back(std::move(region));
  }

  /// Ports that stay keep their aliases, and new ones go by their value's name.
  std::vector<Signature::Alias> aliases(const std::vector<Signature::Alias>& old, const std::vector<ValueId>& ports,
                                        std::string_view prefix) const {
    std::vector<Signature::Alias> result;
    std::unordered_set<std::string> taken;
    std::unordered_set<ValueId> unnamed(ports.begin(), ports.end());
    for (const Signature::Alias& alias : old) {
      const auto found = values_.find(alias.value);
      if (found == values_.end() || !std::ranges::contains(ports, found->second)) continue;
      result.push_back({alias.name, found->second});
      taken.insert(alias.name);
      unnamed.erase(found->second);
    }
    const std::vector<std::string> names = port_names(result_, ports, prefix);
    for (size_t i = 0; i < ports.size(); ++i) {
      if (unnamed.erase(ports[i]) > 0) result.push_back({take_unique_name(taken, names[i]), ports[i]});
    }
    return result;
  }

  void copy_signature() {
    const auto found = std::ranges::find(old_.signatures, selection_.region, &Signature::region);
    if (found == old_.signatures.end()) return;
    result_.signatures.push_back({.name = found->name,
                                  .inputs = aliases(found->inputs, result_.main().inputs, "input"),
                                  .outputs = aliases(found->outputs, result_.main().outputs, "output")});
  }

  void copy_other_signatures(RegionId region) {
    for (Signature signature : old_.signatures) {
      if (signature.region != region) continue;
      signature.region = regions_.at(region);
      for (Signature::Alias& alias : signature.inputs) alias.value = mapped({alias.value})[0];
      for (Signature::Alias& alias : signature.outputs) alias.value = mapped({alias.value})[0];
      result_.signatures.push_back(std::move(signature));
    }
  }

  const Dataflow& flow_;
  const Graph& old_;
  const Selection& selection_;
  std::unordered_set<NodeId> main_nodes_;
  std::vector<NodeId> constant_nodes_;
  std::vector<ValueId> reached_;                 // In the order met.
  std::unordered_map<ValueId, ValueId> values_;  // Old id to new.
  std::map<RegionId, RegionId> regions_;         // Likewise, for inner regions.
  Graph result_;
};

}  // namespace

Selection whole_region(const Graph& graph, RegionId region) {
  const Region& body = graph.regions[region];
  Selection selection = {.region = region, .nodes = body.nodes, .outputs = body.outputs, .inputs = body.inputs};
  std::erase_if(selection.nodes, [&](NodeId id) { return graph.is_constant(graph.nodes[id]); });
  std::erase_if(selection.inputs, [&](ValueId id) { return graph.values[id].data.has_value(); });
  return selection;
}

void add_helpers(const Dataflow& flow, Selection& selection, const std::function<bool(ValueId)>& bring) {
  std::vector<NodeId>& nodes = selection.nodes;
  std::unordered_set<NodeId> selected(nodes.begin(), nodes.end());
  const auto add = [&](NodeId id) {
    if (id != kNone && selected.insert(id).second) nodes.push_back(id);
  };
  for (size_t next = 0; next < nodes.size();) {
    const NodeId id = nodes[next++];
    std::ranges::for_each(flow.state_dependencies(id), add);
    for (const ValueId read : flow.reads(id)) {
      const Value& value = flow.graph().values[read];
      const bool cannot_be_fed = !value.type.is_data() && value.type.kind != Type::Kind::kUnknown;
      if (!value.data && (cannot_be_fed || bring(read))) add(flow.producer(read));
    }
  }
}

Graph cut(const Dataflow& flow, const Selection& selection) { return Cutter(flow, selection).run(); }

Graph compact(const Graph& graph, const std::vector<RegionId>& other_entry_points) {
  Selection selection = whole_region(graph, kMainRegion);
  selection.entry_points = other_entry_points;
  return cut(Dataflow(graph), selection);
}

}  // namespace biopsy
