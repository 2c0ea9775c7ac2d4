#include "pair/splice.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "graph/cut.h"
#include "graph/edit.h"

namespace biopsy::conversion {
namespace {

/// A symbol that a tool has made up may stand for another size in the other model.
void forget_inner_symbols(const Graph& graph, Type& type) {
  if (!type.dims) return;
  const auto is_of_input = [&](const std::string& symbol) {
    return std::ranges::any_of(graph.main().inputs, [&](ValueId id) {
      const std::optional<std::vector<Dim>>& dims = graph.values[id].type.dims;
      return dims && std::ranges::contains(*dims, symbol, &Dim::symbol);
    });
  };
  for (Dim& dim : *type.dims) {
    if (!dim.symbol.empty() && !is_of_input(dim.symbol)) dim.symbol.clear();
  }
}

/// Adds all of `donor` to `host`. Its main region's nodes join the host's, and its inputs are left undefined.
Graph joined(Graph host, const Graph& donor) {
  const auto first_value = static_cast<ValueId>(host.values.size());
  const auto first_node = static_cast<NodeId>(host.nodes.size());
  const auto region_shift = static_cast<RegionId>(host.regions.size() - 1);
  const auto shifted = [](std::vector<int32_t> ids, int32_t by) {
    for (int32_t& id : ids) id = id == kNone ? kNone : id + by;
    return ids;
  };
  for (Value value : donor.values) {
    value.key = 0;
    forget_inner_symbols(donor, value.type);
    remap_quantization(value, [&](ValueId id) { return id + first_value; });
    host.add(std::move(value));
  }
  for (Node node : donor.nodes) {
    node.key = 0;
    for_each_operand(node, [&](ValueId& id) { id += first_value; });
    for_each_region(node, [&](RegionId& id) { id += region_shift; });
    node.outputs = shifted(node.outputs, first_value);
    host.add(std::move(node));
  }
  std::unordered_set<std::string> region_names;
  for (const Region& region : host.regions) region_names.insert(region.name);
  for (Region region : std::span(donor.regions).subspan(1)) {
    if (region.is_function) region.name = take_unique_name(region_names, region.name);
    region.inputs = shifted(region.inputs, first_value);
    region.outputs = shifted(region.outputs, first_value);
    region.locals = shifted(region.locals, first_value);
    region.nodes = shifted(region.nodes, first_node);
    host.regions.push_back(std::move(region));
  }
  host.main().locals.append_range(shifted(donor.main().locals, first_value));
  host.main().nodes.append_range(shifted(donor.main().nodes, first_node));
  for (const Import& import : donor.imports) {
    if (!std::ranges::contains(host.imports, import.domain, &Import::domain)) host.imports.push_back(import);
  }
  return host;
}

/// The nodes that the outputs need, in the graph's order, but each after those that it reads from.
std::vector<NodeId> needed_nodes(const Graph& graph) {
  const Dataflow flow(graph);
  Selection needed;
  for (const ValueId output : graph.main().outputs) {
    if (flow.producer(output) != kNone) needed.nodes.push_back(flow.producer(output));
  }
  add_helpers(flow, needed, [](ValueId /*value*/) { return true; });
  std::ranges::sort(needed.nodes, std::greater(), [&](NodeId id) { return flow.position(id); });

  std::vector<NodeId> order;
  std::vector<bool> is_entered(graph.nodes.size());
  std::vector<bool> is_placed(graph.nodes.size());
  for (std::vector<NodeId> stack = std::move(needed.nodes); !stack.empty();) {
    const NodeId node = stack.back();
    if (is_entered[node]) {
      stack.pop_back();
      if (!is_placed[node]) order.push_back(node);
      is_placed[node] = true;
      continue;
    }
    is_entered[node] = true;
    for (const ValueId read : flow.reads(node)) {
      if (flow.producer(read) != kNone && !is_entered[flow.producer(read)]) stack.push_back(flow.producer(read));
    }
  }
  return order;
}

/// A runtime refuses two nodes of one name, and a value of the main region whose name a branch uses too.
void separate_names(Graph& graph) {
  const Dataflow flow(graph);
  std::unordered_set<std::string> taken;
  std::unordered_set<std::string> inner;
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    const RegionId owner = flow.owner(id);
    taken.insert(graph.values[id].name);
    if (owner > kMainRegion && !graph.regions[owner].is_function) inner.insert(graph.values[id].name);
  }
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    std::string& name = graph.values[id].name;
    const bool is_port = flow.input_position(id) != kNone || flow.output_position(id) != kNone;
    if (flow.owner(id) != kMainRegion || is_port || name.empty() || !inner.contains(name)) continue;
    name = take_unique_name(taken, name);
  }
  std::unordered_set<std::string> node_names;
  for (const NodeId id : graph.main().nodes) {
    std::string& name = graph.nodes[id].name;
    if (!name.empty()) name = take_unique_name(node_names, name);
  }
}

/// One splice, on a copy of the joint graph.
class Rewiring {
 public:
  Rewiring(const Pair& pair, const Splicing& splicing, Graph joint)
      : pair_(pair), splicing_(splicing), graph_(std::move(joint)), replacements_(graph_.values.size()) {
    std::ranges::iota(replacements_, 0);
  }

  /// The original's readers get the converted model's value.
  void keep_converted(const Link& link) {
    const bool is_input = pair_.original.flow.producer(link.original) == kNone;
    const ValueId source = is_input ? link.root : pair_.families.face(link.root);
    const ValueId original = in_joint(link.original);
    const bool suits = dtype_of(source) == dtype_of(original);
    replacements_[original] = suits ? source : recode(source, original, pair_.families.coding(source));
  }

  /// The converted model's readers get the original's value, rounded as they are used to.
  void restore(const Link& link) {
    const ValueId original = in_joint(link.original);
    const DType wide = dtype_of(original);
    for (const ValueId member : pair_.families.members(link.root)) {
      if (!pair_.families.is_entry(member, wide)) {
        replacements_[member] = repeat_producer_of(member);
      } else if (dtype_of(member) == wide) {
        replacements_[member] = original;
      } else {
        replacements_[member] = recode(original, member, pair_.families.coding(member));
      }
      if (pair_.converted.flow.output_position(member) == kNone) continue;
      const bool can_be_output = dtype_of(member) == wide && !std::ranges::contains(graph_.main().outputs, original);
      replace_output(member, can_be_output ? original : replacements_[member]);
    }
  }

  Graph finish() && {
    for (Node& node : graph_.nodes) for_each_operand(node, [&](ValueId& id) { id = replacements_[id]; });
    for (Region& region : std::span(graph_.regions).subspan(1)) {
      for (ValueId& id : region.outputs) id = replacements_[id];
    }
    for (Node& node : new_nodes_) graph_.main().nodes.push_back(graph_.add(std::move(node)));
    graph_.main().nodes = needed_nodes(graph_);
    std::vector<RegionId> entry_points = pair_.converted.flow.entry_points();
    std::erase(entry_points, kMainRegion);
    Graph result = compact(graph_, entry_points);
    splicing_.shield_floats(result);
    separate_names(result);
    return result;
  }

 private:
  ValueId in_joint(ValueId original) const {
    return original + static_cast<ValueId>(pair_.converted.graph().values.size());
  }
  DType dtype_of(ValueId id) const { return graph_.values[id].type.dtype; }

  ValueId add_like(ValueId model) {
    Value value = graph_.values[model];
    value.key = 0;
    return graph_.add(std::move(value));
  }

  /// `narrow` is the coding of the end that belongs to the converted model.
  ValueId recode(ValueId from, ValueId like, const std::optional<Coding>& narrow) {
    const ValueId to = add_like(like);
    const Coding coding = narrow.value_or(Coding{});
    new_nodes_.push_back(splicing_.recoding_node(graph_, {from, to, coding.scale_value, coding.zero_point_value}));
    return to;
  }

  ValueId repeat_producer_of(ValueId member) {
    Node node = graph_.nodes[pair_.converted.flow.producer(member)];
    node.key = 0;
    node.inputs[0] = replacements_[node.inputs[0]];
    node.outputs = {add_like(member)};
    return new_nodes_.emplace_back(std::move(node)).outputs[0];
  }

  void replace_output(ValueId port, ValueId value) {
    graph_.values[value].name = graph_.values[port].name;
    graph_.values[value].type = graph_.values[port].type;
    std::ranges::replace(graph_.main().outputs, port, value);
    for (Signature& signature : graph_.signatures) {
      for (Signature::Alias& alias : signature.outputs) {
        if (alias.value == port) alias.value = value;
      }
    }
  }

  const Pair& pair_;
  const Splicing& splicing_;
  Graph graph_;
  std::vector<ValueId> replacements_;
  std::vector<Node> new_nodes_;  // Their operands are final.
};

}  // namespace

Splicer::Splicer(const Pair& pair, const Links& links, const Splicing& splicing)
    : pair_(pair), links_(links), splicing_(splicing), joint_(joined(pair.converted.graph(), pair.original.graph())) {}

std::optional<std::string> Splicer::obstacle(const Segment& segment) const {
  const Graph& original = pair_.original.graph();
  for (const NodeId id : with_inner_nodes(original, segment.nodes)) {
    const Node& node = original.nodes[id];
    if (original.is_constant(node)) continue;
    if (auto reason = splicing_.obstacle(original, node, pair_.converted.graph())) return reason;
  }
  return std::nullopt;
}

Graph Splicer::splice(std::span<const Link> restored) const {
  std::set<ValueId> roots;
  for (const Link& link : restored) roots.insert(link.root);
  Rewiring rewiring(pair_, splicing_, joint_);
  for (const Link& link : links_.all()) {
    if (roots.contains(link.root)) {
      rewiring.restore(link);
    } else {
      rewiring.keep_converted(link);
    }
  }
  return std::move(rewiring).finish();
}

}  // namespace biopsy::conversion
