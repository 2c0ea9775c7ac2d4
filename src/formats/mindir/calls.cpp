#include "formats/mindir/calls.h"

#include <algorithm>

#include "formats/mindir/source.h"

namespace biopsy::mindir_io {
namespace {

using Runs = Binding::Runs;

class CallResolver {
 public:
  CallResolver(const Graph& graph, const Node& node, Facts& facts) : graph_(graph), node_(node), facts_(facts) {}

  void bind(RegionId id, const std::vector<ValueId>& arguments, Runs runs) {
    const Region& function = graph_.regions[id];
    if (arguments.size() != function.inputs.size()) return;
    Binding& binding = facts_.bindings.emplace_back(id, runs);
    for (const ValueId argument : arguments) binding.inputs.push_back({.source = argument});
    if (function.outputs.size() != node_.outputs.size()) return;
    for (const ValueId output : node_.outputs) binding.outputs.push_back({.target = output});
  }

  /// Binds each function that `callee` may be.
  void resolve(const Layout& callee, std::vector<ValueId> arguments, Runs runs) {
    if (callee.kind == Layout::Kind::kLiteral) {
      if (const auto* refs = node_.find<RegionRefs>(literal_name(callee.slot))) bind(refs->ids[0], arguments, runs);
    } else if (callee.op == "Partial") {
      arguments.insert_range(arguments.begin(), values_in(std::span(callee.items).subspan(1)));
      resolve(callee.items[0], std::move(arguments), runs);
    } else if (callee.kind == Layout::Kind::kBuilt) {
      if (!callee.is_sequence()) facts_.operands[callee.items[0].slot].role = Role::kStructure;
      for (const Layout& choice : callee.items) resolve(choice, arguments, Runs::kMaybe);
    }
  }

  std::vector<ValueId> values_in(std::span<const Layout> arguments) const {
    std::vector<ValueId> values;
    for (const Layout& argument : arguments) values.push_back(node_.inputs[argument.slot]);
    return values;
  }

 private:
  const Graph& graph_;
  const Node& node_;
  Facts& facts_;
};

}  // namespace

Facts call_facts(const Graph& graph, const Node& node) {
  Facts facts = {.operands = std::vector<Use>(node.inputs.size(), {Role::kForwarded})};
  CallResolver resolver(graph, node, facts);
  const std::span<const Layout> operands = origin_of(node).operands;
  if (node.callee != kNone) {
    resolver.bind(node.callee, node.inputs, Runs::kOnce);
  } else {
    resolver.resolve(operands[0], resolver.values_in(operands.subspan(1)), Runs::kOnce);
  }
  add_helper_bindings(graph, node, facts);
  return facts;
}

void add_helper_bindings(const Graph& graph, const Node& node, Facts& facts) {
  for_each_region(node, [&](RegionId id) {
    if (std::ranges::contains(facts.bindings, id, &Binding::region)) return;
    // Each input is its own source, since one without any would count as left out.
    Binding& binding = facts.bindings.emplace_back(id, Runs::kAsHelper);
    for (const ValueId input : graph.regions[id].inputs) binding.inputs.push_back({.source = input});
  });
}

}  // namespace biopsy::mindir_io
