#include "anonymize/origins.h"

#include <algorithm>
#include <unordered_map>

#include "graph/roles.h"

namespace biopsy {
namespace {

class OriginFinder {
 public:
  OriginFinder(const Dataflow& flow, const std::vector<std::vector<ValueId>>& sources)
      : flow_(flow), graph_(flow.graph()), sources_(sources), origins_(graph_.values.size()) {
    for (ValueId id = 0; id < std::ssize(sources); ++id) {
      for (const ValueId source : sources[id]) copies_.emplace(source, id);
    }
  }

  std::vector<Origin> run() && {
    for (ValueId id = 0; id < std::ssize(graph_.values); ++id) {
      const Value& value = graph_.values[id];
      if (comes_from_outside(id)) raise(id, is_count(value) ? Origin::kCounts : Origin::kSignal);
    }
    while (!pending_.empty()) {
      const ValueId value = pending_.back();
      pending_.pop_back();
      const auto [first, last] = copies_.equal_range(value);
      for (auto copy = first; copy != last; ++copy) raise(copy->second, origins_[value]);
      for (const NodeId reader : flow_.readers(value)) pass_on(value, reader);
    }
    return std::move(origins_);
  }

 private:
  static bool is_count(const Value& value) { return is_integer(value.type.dtype) && !is_signal(value); }

  bool is_copied(ValueId id) const {
    return std::ranges::any_of(sources_[id], [&](ValueId source) { return source != id; });
  }

  bool comes_from_outside(ValueId id) const {
    if (graph_.values[id].is_state) return true;
    if (graph_.values[id].data || is_copied(id)) return false;
    if (const NodeId node = flow_.producer(id); node != kNone) {
      const Facts& facts = flow_.facts(node);
      const bool is_unexplained = facts.custom ? flow_.reads(node).empty() : !facts.bindings.empty();
      return facts.random || !facts.resource.empty() || is_unexplained;
    }
    return !is_loop_counter(id);
  }

  /// The only input that a binding gives no source.
  bool is_loop_counter(ValueId id) const {
    const RegionId region = flow_.owner(id);
    if (region == kNone || flow_.caller(region) == kNone || flow_.input_position(id) == kNone) return false;
    return std::ranges::any_of(flow_.facts(flow_.caller(region)).bindings, [&](const Binding& binding) {
      const int32_t position = flow_.input_position(id);
      return binding.region == region && position < std::ssize(binding.inputs) &&
             binding.inputs[position].source == kNone;
    });
  }

  void pass_on(ValueId value, NodeId reader) {
    const Node& node = graph_.nodes[reader];
    const Facts& facts = flow_.facts(reader);
    bool reads_its_numbers = !std::ranges::contains(node.inputs, value) || has_size_of_its_own(value);
    Origin origin = origins_[value];
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Role role = facts.operands[i].role;
      if (node.inputs[i] != value || role == Role::kShapeOnly || role == Role::kStructure) continue;
      reads_its_numbers = true;
      if (role == Role::kIndex && node.output(0) != kNone && is_signal(graph_.values[node.output(0)]))
        origin = Origin::kSignal;  // An embedding.
    }
    for (const ValueId result : node.outputs) {
      if (reads_its_numbers && result != kNone && !is_copied(result)) raise(result, origin);
    }
  }

  /// As the result of NonZero has, whose shape is a count of data.
  bool has_size_of_its_own(ValueId value) const {
    const NodeId node = flow_.producer(value);
    return node != kNone && flow_.facts(node).decides && is_count(graph_.values[value]) &&
           !graph_.values[value].type.static_shape();
  }

  void raise(ValueId value, Origin origin) {
    if (origin <= origins_[value]) return;
    origins_[value] = origin;
    pending_.push_back(value);
  }

  const Dataflow& flow_;
  const Graph& graph_;
  const std::vector<std::vector<ValueId>>& sources_;
  std::unordered_multimap<ValueId, ValueId> copies_;
  std::vector<Origin> origins_;
  std::vector<ValueId> pending_;
};

}  // namespace

std::vector<Origin> find_origins(const Dataflow& flow, const std::vector<std::vector<ValueId>>& sources) {
  return OriginFinder(flow, sources).run();
}

}  // namespace biopsy
