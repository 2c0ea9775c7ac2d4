#include "formats/pt2/variables.h"

#include <algorithm>

#include "formats/pt2/mutation.h"
#include "graph/edit.h"

namespace biopsy::pt2 {

Variables::Variables(const Graph& graph, RegionId region) : graph_(graph) {
  const Region& body = graph.regions[region];
  follow_writes(body);
  if (first_versions_.empty() && overwritten_outputs_.empty()) return;
  std::unordered_set<std::string> taken;
  for (const Value& value : graph.values) taken.insert(value.name);
  for (const ValueId id : body.outputs) {
    const ValueId first = first_version(id);
    const std::string& name = graph.values[id].name;
    const bool is_fed = std::ranges::contains(body.inputs, first);
    if (!is_overwritten_output(id)) {
      if (!is_fed) renamed_[first] = name;
    } else if (!is_fed) {
      if (!renamed_.contains(first)) renamed_[first] = take_unique_name(taken, name);
    } else if (name == graph.values[first].name) {
      output_names_[id] = take_unique_name(taken, name);
    }
  }
}

void Variables::follow_writes(const Region& region) {
  Storages storages;
  std::map<ValueId, size_t> last_writes;  // By storage, counting nodes from 1.
  std::map<ValueId, size_t> definitions;
  size_t count = 0;
  for (const NodeId id : region.nodes) {
    const Node& node = graph_.nodes[id];
    const Call& call = call_of(node);
    ++count;
    for (const size_t slot : call.written_slots) last_writes[storages.of(node.inputs[slot])] = count;
    for (const ValueId result : node.outputs) definitions[result] = count;
    for (size_t i = 0; call.result_count + i < node.outputs.size(); ++i) {
      const ValueId before = node.inputs[call.operand_count + i];
      first_versions_[node.outputs[call.result_count + i]] = first_version(before);
      last_writes[storages.of(before)] = count;
    }
    storages.add(node);
  }
  for (const ValueId id : region.outputs) {
    if (last_writes[storages.of(id)] > definitions[id]) overwritten_outputs_.insert(id);
  }
}

ValueId Variables::first_version(ValueId value) const {
  return first_versions_.contains(value) ? first_versions_.at(value) : value;
}

const std::string& Variables::name_of(ValueId value) const {
  const ValueId first = first_version(value);
  return renamed_.contains(first) ? renamed_.at(first) : graph_.values[first].name;
}

const std::string& Variables::output_name(ValueId value) const {
  return output_names_.contains(value) ? output_names_.at(value) : graph_.values[value].name;
}

}  // namespace biopsy::pt2
