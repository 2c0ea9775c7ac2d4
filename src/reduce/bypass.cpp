#include <algorithm>
#include <unordered_set>

#include "graph/cut.h"
#include "graph/edit.h"
#include "graph/roles.h"
#include "reduce/moves.h"

namespace biopsy::moves {
namespace {

/// One proposal: some nodes are taken out of the best case.
class Bypass {
 public:
  /// `values` holds what is known of inner regions as well.
  Bypass(const Dataflow& flow, const Recording& values, std::span<const Key> removed, bool may_switch_branches)
      : flow_(flow), old_(flow.graph()), values_(values), may_switch_branches_(may_switch_branches) {
    const std::unordered_set<Key> keys(removed.begin(), removed.end());
    for (const Region& region : old_.regions) {
      for (const NodeId id : region.nodes) {
        if (keys.contains(old_.nodes[id].key)) removed_.push_back(id);
      }
    }
    is_removed_.insert(removed_.begin(), removed_.end());
  }

  std::optional<Graph> run() && {
    if (removed_.empty()) return std::nullopt;
    const std::vector<Use> uses = find_uses(flow_);
    Graph graph = old_;
    bool joins_nodes = false;
    for (const NodeId id : removed_) {
      const RegionId region = flow_.region_of(id);
      for (const ValueId value : old_.nodes[id].outputs) {
        if (value == kNone || !is_needed(value)) continue;
        const ValueId stand_in = is_structural(uses[value]) ? other_condition(value) : find_stand_in(value, region);
        // Changing a condition could make a loop endless.
        if (is_structural(uses[value]) && stand_in == kNone) return std::nullopt;
        const auto data = recorded(value);
        if (stand_in != kNone) {
          redirect(graph, value, stand_in);
          joins_nodes |= flow_.producer(stand_in) != kNone && flow_.output_position(value) == kNone;
        } else if (region != kMainRegion && data && old_.format->has_constants_in_regions()) {
          freeze(graph, region, value, *data);
        } else {
          return std::nullopt;
        }
      }
    }
    // At the ends of the main region this would be no more than a cut, which has been tried.
    if (flow_.region_of(removed_[0]) == kMainRegion && !joins_nodes) return std::nullopt;
    for (Region& region : graph.regions)
      std::erase_if(region.nodes, [&](NodeId id) { return is_removed_.contains(id); });
    // The regions keep their ids until they are compacted.
    return compact(graph, other_entry_points(flow_));
  }

 private:
  bool is_needed(ValueId value) const {
    return flow_.output_position(value) != kNone ||
           std::ranges::any_of(flow_.readers(value), [&](NodeId id) { return !is_removed_.contains(id); });
  }

  /// The recorded tensor; else zeros, where the shape is known.
  std::optional<Tensor> recorded(ValueId id) const {
    const Value& value = old_.values[id];
    if (const auto found = values_.find(value.key); found != values_.end()) {
      return found->second.kind == Datum::Kind::kTensor ? std::optional(found->second.tensor) : std::nullopt;
    }
    const auto shape =
        value.type.is_data() && value.type.dtype != DType::kString ? value.type.static_shape() : std::nullopt;
    if (!shape) return std::nullopt;
    return Tensor{value.type.dtype, *shape, Bytes::zeros(storage_size(value.type.dtype, element_count(*shape)))};
  }

  Type type_of(ValueId id) const {
    const auto found = values_.find(old_.values[id].key);
    return found != values_.end() ? found->second.type() : old_.values[id].type;
  }

  bool can_stand_in(ValueId candidate, ValueId value, RegionId region) const {
    const auto& first = old_.values[candidate].quantization;
    const auto& second = old_.values[value].quantization;
    const bool same_quantization = first && second ? *first == *second : first == second;
    // A region cannot hand on a value of the region around it, nor a function its own input.
    const bool may_be_output = (!old_.regions[region].is_function || flow_.producer(candidate) != kNone) &&
                               flow_.owner(candidate) == region && flow_.output_position(candidate) == kNone;
    return type_of(value).is_data() && type_of(candidate) == type_of(value) && same_quantization &&
           flow_.stage(candidate) == Stage::kData && (flow_.output_position(value) == kNone || may_be_output);
  }

  /// The nearest value of the same type that the removed nodes computed this one from.
  ValueId find_stand_in(ValueId value, RegionId region) const {
    std::vector<ValueId> pending = {value};
    std::unordered_set<ValueId> seen;
    for (size_t next = 0; next < pending.size();) {
      const ValueId id = pending[next++];
      if (!is_removed_.contains(flow_.producer(id))) {
        if (can_stand_in(id, value, region)) return id;
        continue;
      }
      std::ranges::copy_if(flow_.reads(flow_.producer(id)), std::back_inserter(pending),
                           [&](ValueId v) { return seen.insert(v).second; });
    }
    return kNone;
  }

  /// An input of the model that an inner branch can take for its condition. A constant would let the branch be folded.
  ValueId other_condition(ValueId value) const {
    const auto is_branch = [&](NodeId id) {
      return std::ranges::contains(flow_.facts(id).bindings, Binding::Runs::kMaybe, &Binding::runs);
    };
    const auto is_of_main = [&](ValueId id) { return flow_.owner(id) == kMainRegion; };
    const bool sees_inputs = !is_of_main(value) && std::ranges::any_of(flow_.reads(flow_.producer(value)), is_of_main);
    if (!may_switch_branches_ || !sees_inputs || type_of(value).dtype != DType::kBool) return kNone;
    if (flow_.output_position(value) != kNone || !std::ranges::all_of(flow_.readers(value), is_branch)) return kNone;
    const std::vector<ValueId> inputs = old_.required_inputs();
    const auto found = std::ranges::find(inputs, type_of(value), [&](ValueId id) { return type_of(id); });
    return found != inputs.end() ? *found : kNone;
  }

  const Dataflow& flow_;
  const Graph& old_;
  const Recording& values_;
  bool may_switch_branches_;
  std::vector<NodeId> removed_;
  std::unordered_set<NodeId> is_removed_;
};

void bypass_in_turn(Search& search, const std::vector<std::vector<Key>>& lists, bool may_switch_branches) {
  search.set_stage("bypassing nodes");
  Recording values;
  for_each_view(
      {search.flow().graph(), search.base().values}, search.recorder(),
      [&](const RegionView& view, const Dataflow& /*flow*/) { values.insert(view.values.begin(), view.values.end()); });
  for (const std::vector<Key>& keys : lists) {
    sweep(search, keys,
          [&](std::span<const Key> removed, const std::vector<Key>& /*remaining*/) -> std::optional<Case> {
            std::optional<Graph> smaller = Bypass(search.flow(), values, removed, may_switch_branches).run();
            if (!smaller) return std::nullopt;
            Case candidate = search.base().with(std::move(*smaller));
            candidate.stale = true;
            return candidate;
          });
  }
}

}  // namespace

void bypass(Search& search) {
  std::vector<std::vector<Key>> regions(search.flow().graph().regions.size());
  for (RegionId region = 0; region < std::ssize(regions); ++region) regions[region] = node_keys(search, region);
  bypass_in_turn(search, regions, /*may_switch_branches=*/false);
}

void empty_regions(Search& search) {
  const Dataflow& flow = search.flow();
  std::vector<Key> keys;
  for (NodeId id = 0; id < std::ssize(flow.graph().nodes); ++id) {
    const Node& node = flow.graph().nodes[id];
    if (flow.region_of(id) != kMainRegion && flow.facts(id).bindings.empty() && !flow.graph().is_constant(node))
      keys.push_back(node.key);
  }
  if (!keys.empty()) bypass_in_turn(search, {keys}, /*may_switch_branches=*/true);
}

}  // namespace biopsy::moves
