#include "formats/mindir/builder.h"

#include <fmt/format.h>

#include <algorithm>

#include "formats/mindir/types.h"

namespace biopsy::mindir_io {

using enum Layout::Kind;

Term Builder::constant(Value value) {
  Term term = this->value(std::move(value));
  graph_.main().locals.push_back(term.slot);
  return term;
}

Term Builder::literal(Attribute content) {
  literals_.push_back(std::move(content));
  return {.kind = kLiteral, .slot = static_cast<int32_t>(literals_.size() - 1)};
}

bool Builder::is_closure(const Term& term) const {
  if (term.kind == kLiteral) return std::holds_alternative<RegionRefs>(literals_[term.slot].value);
  if (!term.is_sequence()) return term.kind == kBuilt;
  return !term.items.empty() && std::ranges::all_of(term.items, [&](const Term& item) { return is_closure(item); });
}

Term Builder::results_of(const AttributeProto& type, const std::string& name) {
  if (!has_fixed_elements(type)) {
    Value result = declared_value(type);
    result.name = name;
    return value(std::move(result));
  }
  Term tuple = {.kind = kBuilt, .op = type.type() == AttributeProto::LIST ? "MakeList" : "MakeTuple"};
  for (const AttributeProto& item : type.values()) {
    tuple.items.push_back(results_of(item, fmt::format("{}.{}", name, tuple.items.size())));
  }
  return tuple;
}

Term Builder::add(Node node, NodeOrigin origin, std::vector<Term> operands, const AttributeProto& type,
                  const std::string& result_name) {
  int32_t position = 0;
  for (Term& operand : operands) {
    for_each_leaf(operand, [&](Term& leaf) {
      if (leaf.kind == kLiteral) {
        node.attributes.emplace_back(literals_[leaf.slot]).name = literal_name(position);
        leaf.slot = position;
      } else {
        node.inputs.push_back(leaf.slot);
        leaf.slot = static_cast<int32_t>(node.inputs.size() - 1);
      }
      ++position;
    });
  }
  Term results = results_of(type, result_name);
  origin.operands = std::move(operands);
  origin.result = flatten_values(results, node.outputs);
  if (results.kind == kBuilt) {
    for (const ValueId output : node.outputs) origin.declared.push_back(graph_.values[output]);
  }
  std::vector<NodeId>& nodes = graph_.regions[region_].nodes;
  node.index = static_cast<int32_t>(nodes.size());
  node.origin = &std::as_const(source_.nodes.emplace_back(std::move(origin)));
  nodes.push_back(graph_.add(std::move(node)));
  return results;
}

Term Builder::packed(const Term& term) {
  if (term.kind == kValue) return term;
  const Term result = add({.op = std::string(kPack)}, {}, {term}, AttributeProto::default_instance(),
                          fmt::format("{}packed{}", kMadeUp, graph_.values.size()));
  graph_.values[result.slot].type.kind = term.is_sequence() ? Type::Kind::kTuple : Type::Kind::kHandle;
  return result;
}

Layout Builder::flatten_values(Term term, std::vector<ValueId>& values) {
  if (term.is_sequence()) {
    for (Term& item : term.items) item = flatten_values(std::move(item), values);
    return term;
  }
  values.push_back(packed(term).slot);
  return {.slot = static_cast<int32_t>(values.size() - 1)};
}

void Builder::drop_unread_results() {
  std::vector<bool> read(graph_.values.size());
  for (const Node& node : graph_.nodes) {
    for (const ValueId input : node.inputs) read[input] = true;
  }
  for (const Region& region : graph_.regions) {
    for (const ValueId output : region.outputs) read[output] = true;
  }
  for (Node& node : graph_.nodes) {
    if (std::ranges::none_of(node.outputs, [&](ValueId id) { return read[id]; })) continue;
    std::ranges::replace_if(node.outputs, [&](ValueId id) { return !read[id]; }, kNone);
  }
}

}  // namespace biopsy::mindir_io
