#include "anonymize/readings.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "anonymize/harmless.h"
#include "graph/roles.h"

namespace biopsy {
namespace {

/// Every table has a first row, and a zero changes no sum.
constexpr Interval kZero = {0, 0};

Interval overlap(Interval first, Interval second) {
  const Interval both = {std::max(first.low, second.low), std::min(first.high, second.high)};
  return both.low <= both.high ? both : kZero;
}

/// Follows readings back from the operands where they arise, until nothing changes.
class Tracer {
 public:
  explicit Tracer(const Dataflow& flow)
      : flow_(flow),
        graph_(flow.graph()),
        sources_(find_sources(flow)),
        changes_(graph_.values.size()),
        found_{.values = std::vector<Readings>(graph_.values.size())} {}

  GraphReadings run() && {
    start_at_region_outputs();
    for (const Region& region : graph_.regions) {
      for (const NodeId id : region.nodes) start_at_node(id);
    }
    while (!pending_.empty()) {
      const ValueId value = pending_.back();
      pending_.pop_back();
      pass_back(value);
    }
    const std::vector<Use> uses = find_uses(flow_);
    const std::vector<Use> data_uses = find_data_uses(flow_);
    for (size_t id = 0; id < uses.size(); ++id) {
      found_.values[id].steers_data = uses[id].role == Role::kSteering;
      found_.values[id].data_use = data_uses[id];
    }
    return std::move(found_);
  }

 private:
  void add(ValueId value, Readings readings) {
    if (value == kNone) return;
    // A loop that counts would shift a range for ever. This is more than the flags alone can change.
    constexpr int kMostChanges = 16;
    if (changes_[value] >= kMostChanges && readings.in_range) readings.in_range = kZero;
    if (!found_.values[value].merge(readings)) return;
    ++changes_[value];
    pending_.push_back(value);
  }

  void add_to_operand(NodeId id, size_t position, const Readings& readings) {
    if (readings.as_structure || readings.as_limit) found_.structural_operands.emplace(id, position);
    add(graph_.nodes[id].inputs[position], readings);
  }

  /// What a region hands to no node that we understand is data.
  void start_at_region_outputs() {
    std::set<std::pair<RegionId, size_t>> bound;
    for (const Region& region : graph_.regions) {
      for (const NodeId id : region.nodes) {
        for (const Binding& binding : flow_.facts(id).bindings) {
          const std::vector<ValueId>& outputs = graph_.regions[binding.region].outputs;
          for (size_t i = 0; i < std::min(outputs.size(), binding.outputs.size()); ++i) {
            bound.emplace(binding.region, i);
            if (binding.outputs[i].steers) add(outputs[i], {.as_structure = true, .verbatim = true});
          }
        }
      }
    }
    for (RegionId id = 0; id < std::ssize(graph_.regions); ++id) {
      const std::vector<ValueId>& outputs = graph_.regions[id].outputs;
      for (size_t i = 0; i < outputs.size(); ++i) {
        if (!bound.contains({id, i})) add(outputs[i], {.as_data = true});
      }
    }
  }

  void start_at_node(NodeId id) {
    const Node& node = graph_.nodes[id];
    const Facts& facts = flow_.facts(id);
    const auto is_used = [&](ValueId value) {
      return value != kNone && (!flow_.readers(value).empty() || flow_.output_position(value) != kNone);
    };
    // Nothing will be passed back through such a node, though it reads its operands all the same.
    const bool is_end = !facts.bindings.empty() || std::ranges::none_of(node.outputs, is_used);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kNone) continue;
      const Role role = facts.operands[i].role;
      if (role == Role::kStructure || role == Role::kSteering) {
        add_to_operand(id, i, {.as_structure = true, .verbatim = true});
      } else if (is_end && role != Role::kShapeOnly && !enters_a_region(facts, node.inputs[i])) {
        add_to_operand(id, i, role == Role::kIndex ? as_index(id, i) : Readings{.as_data = true});
      }
    }
    for_each_attribute(node.attributes, [&](const Attribute& attribute) {
      const auto* refs = std::get_if<ValueRefs>(&attribute.value);
      for (const ValueId value : refs != nullptr ? refs->ids : std::vector<ValueId>{}) add(value, {.as_data = true});
    });
  }

  static bool enters_a_region(const Facts& facts, ValueId value) {
    return std::ranges::any_of(facts.bindings, [&](const Binding& binding) {
      return std::ranges::contains(binding.inputs, value, &Binding::Input::source);
    });
  }

  void pass_back(ValueId value) {
    const Readings readings = found_.values[value];
    for (const ValueId source : sources_[value]) pass_across_border(readings, source);
    const NodeId id = flow_.producer(value);
    if (id == kNone || !flow_.facts(id).bindings.empty()) return;
    const Node& node = graph_.nodes[id];
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != kNone) add_to_operand(id, i, inherit(readings, value, id, i));
    }
  }

  void pass_across_border(const Readings& readings, ValueId source) {
    // One function may multiply shapes for one caller and weights for another.
    const Value& value = graph_.values[source];
    const bool is_large = value.type.static_shape().transform(element_count) > kLongestShape;
    if (readings.as_structure && is_signal(value) && is_large) return add(source, {.as_data = true});
    add(source, readings);
    if (!readings.as_structure && !readings.as_limit) return;
    for (const NodeId reader : flow_.readers(source)) {
      const std::vector<ValueId>& inputs = graph_.nodes[reader].inputs;
      if (!enters_a_region(flow_.facts(reader), source)) continue;
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (inputs[i] == source) found_.structural_operands.emplace(reader, i);
      }
    }
  }

  /// What the readings of a node's result mean for one of its operands.
  Readings inherit(const Readings& of_result, ValueId result, NodeId id, size_t position) const {
    const Facts& facts = flow_.facts(id);
    const Role role = facts.operands[position].role;
    if (role == Role::kShapeOnly || role == Role::kStructure || role == Role::kSteering) return {};
    const bool shapes = shapes_the_result(flow_, result, id, position);
    const bool steers = of_result.as_structure || of_result.as_limit;
    Readings readings;
    if (steers && shapes) {
      const bool compares_data = facts.decides && flow_.stage(result) == Stage::kData;
      readings.as_structure = of_result.as_structure && !compares_data;
      readings.as_limit = of_result.as_limit || compares_data;
      readings.verbatim = of_result.verbatim && role == Role::kForwarded;
    }
    if (role == Role::kIndex) {
      if (of_result.as_data || of_result.as_index()) readings.merge(as_index(id, position));
      return readings;
    }
    readings.as_data = of_result.as_data || (steers && !shapes);
    if (of_result.as_index()) readings.merge(as_part_of_index(of_result, result, id, position));
    return readings;
  }

  Readings as_index(NodeId id, size_t position) const {
    const std::vector<Use>& operands = flow_.facts(id).operands;
    const auto is_table = [](const Use& use) { return use.role == Role::kForwarded || use.role == Role::kData; };
    const ValueId table = graph_.nodes[id].input(std::ranges::find_if(operands, is_table) - operands.begin());
    // Without a table, as in one-hot coding, they are ids that whatever follows may have learned about.
    const bool learned = table == kNone || holds_weights(table);
    const int64_t size = operands[position].extent;
    return {.as_lookup = learned,
            .as_position = !learned,
            .in_range = Interval{0, static_cast<double>(std::max<int64_t>(size - 1, 0))},
            .table_size = size};
  }

  /// Whether the value comes from constants alone. Inside a region, that shows only in what its callers give it.
  bool holds_weights(ValueId value) const {
    constexpr int kReach = 16;  // Far enough for a few nested calls, with a cast or a transpose in each.
    for (int step = 0; step < kReach && value != kNone; ++step) {
      if (const auto& data = graph_.values[value].data) return !is_regular_mask(*data);
      if (flow_.stage(value) == Stage::kConstant) return true;
      const NodeId id = flow_.producer(value);
      const bool is_moved =
          id != kNone && !flow_.facts(id).operands.empty() && flow_.facts(id).operands[0].role == Role::kForwarded;
      if (!sources_[value].empty()) {
        value = sources_[value].front();
      } else {
        value = is_moved ? graph_.nodes[id].input(0) : kNone;
      }
    }
    return false;
  }

  Readings as_part_of_index(const Readings& index, ValueId result, NodeId id, size_t position) const {
    const Facts& facts = flow_.facts(id);
    const Role role = facts.operands[position].role;
    if (!shapes_the_result(flow_, result, id, position)) return {.as_data = true};
    if (role == Role::kForwarded) {
      return {.as_lookup = index.as_lookup,
              .as_position = index.as_position,
              .as_term = index.as_term,
              .in_range = index.in_range,
              .table_size = index.table_size};
    }
    // Any numbers give valid positions, unless they also decide how many there are.
    if (facts.decides) return {.as_data = true, .as_structure = decides_a_size(result, id, position)};
    // Arithmetic on sizes or ids that picks from an activation is part of the architecture, and so is any divisor.
    const bool only_picks = !index.as_lookup && !index.as_term && flow_.stage(result) != Stage::kConstant;
    if (only_picks || role == Role::kNonZero) return {.as_structure = true};
    return {.as_term = true,
            .in_range = range_of_term(index.in_range.value_or(kZero), id, position),
            .table_size = index.table_size};
  }

  bool decides_a_size(ValueId result, NodeId id, size_t position) const {
    const Type& operand = graph_.values[graph_.nodes[id].inputs[position]].type;
    return flow_.stage(result) != Stage::kData && operand.static_shape() && !graph_.values[result].type.static_shape();
  }

  /// Undoes a sum or a product with a number that will stay. Any other term is safest at zero.
  Interval range_of_term(Interval whole, NodeId id, size_t position) const {
    const Node& node = graph_.nodes[id];
    const Facts& facts = flow_.facts(id);
    const Role role = facts.operands[position].role;
    if (role == Role::kUpperBound) return whole;
    if (node.inputs.size() != 2 || node.inputs[1 - position] == kNone) return kZero;
    const auto& other = graph_.values[node.inputs[1 - position]].data;
    if (!other || other->number_count() != 1 || facts.operands[1 - position].role != role) return kZero;
    const double number = other->numbers()[0];
    if (!std::isfinite(number) || !is_well_known(number, other->dtype)) return kZero;
    if (role == Role::kFactor && number > 0) return {std::ceil(whole.low / number), std::floor(whole.high / number)};
    if (role != Role::kAddend) return kZero;
    if (!facts.subtracts) return {whole.low - number, whole.high - number};
    return position == 0 ? Interval{whole.low + number, whole.high + number}
                         : Interval{number - whole.high, number - whole.low};
  }

  const Dataflow& flow_;
  const Graph& graph_;
  std::vector<std::vector<ValueId>> sources_;
  std::vector<int> changes_;
  GraphReadings found_;
  std::vector<ValueId> pending_;
};

}  // namespace

bool Readings::merge(const Readings& other) {
  const auto state = [this] {
    const Interval range = in_range.value_or(kZero);
    return std::tuple(as_data, as_lookup, as_position, as_term, as_limit, as_structure, verbatim, range.low, range.high,
                      table_size);
  };
  const auto before = state();
  as_data |= other.as_data;
  as_lookup |= other.as_lookup;
  as_position |= other.as_position;
  as_term |= other.as_term;
  as_limit |= other.as_limit;
  as_structure |= other.as_structure;
  verbatim |= other.verbatim;
  steers_data |= other.steers_data;
  if (other.in_range) in_range = in_range ? overlap(*in_range, *other.in_range) : *other.in_range;
  if (other.table_size > 0 && (table_size == 0 || other.table_size < table_size)) table_size = other.table_size;
  data_use = more_demanding(data_use, other.data_use);
  return state() != before;
}

GraphReadings find_readings(const Dataflow& flow) { return Tracer(flow).run(); }

}  // namespace biopsy
