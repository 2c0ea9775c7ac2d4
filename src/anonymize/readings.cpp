#include "anonymize/readings.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "anonymize/index_arithmetic.h"
#include "graph/format.h"
#include "graph/roles.h"

namespace biopsy {
namespace {

/// Every table has a first row, and a zero changes no sum.
constexpr Interval kZero = {0, 0};

Interval overlap(Interval first, Interval second) {
  const Interval both = {std::max(first.low, second.low), std::min(first.high, second.high)};
  return both.low <= both.high ? both : kZero;
}

/// Whether the region can come to run itself again, which is how some formats write a loop.
bool is_recursive(const Graph& graph, RegionId region) {
  std::set<RegionId> reached;
  for (std::vector pending = {region}; !pending.empty() && !reached.contains(region);) {
    const RegionId next = pending.back();
    pending.pop_back();
    for (const NodeId node : graph.regions[next].nodes) {
      for_each_region(graph.nodes[node], [&](RegionId inner) {
        if (reached.insert(inner).second) pending.push_back(inner);
      });
    }
  }
  return reached.contains(region);
}

/// Follows readings back from the operands where they arise, until nothing changes.
class Tracer {
 public:
  explicit Tracer(const Dataflow& flow)
      : flow_(flow),
        graph_(flow.graph()),
        sources_(find_sources(flow)),
        changes_(graph_.values.size()),
        free_starts_(find_free_starts(flow)),
        found_{.values = std::vector<Readings>(graph_.values.size()),
               .origins = find_origins(flow, sources_),
               .sizes = sizes_of(graph_)} {}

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
    const std::vector<Use> data_uses = find_data_uses(flow_);
    for (size_t id = 0; id < data_uses.size(); ++id) found_.values[id].data_use = data_uses[id];
    for (auto& [node, readings] : found_.literals) readings.data_use.role = *flow_.facts(node).literal;
    return std::move(found_);
  }

 private:
  /// An operand of a node, or a literal in its place.
  struct Operand {
    NodeId node = kNone;
    size_t position = 0;
    ValueId value = kNone;  // None for a literal.
    Role role = Role::kData;
  };

  Operand operand_of(NodeId id, size_t position) const {
    const auto start = free_starts_.find({id, position});
    const Role role = start != free_starts_.end() ? start->second : flow_.facts(id).operands[position].role;
    return {id, position, graph_.nodes[id].inputs[position], role};
  }

  bool is_fed(ValueId value) const { return value != kNone && found_.origins[value] != Origin::kModel; }

  void add(ValueId value, Readings readings) {
    if (value == kNone) return;
    // A loop that counts would shift a range for ever. This is more than the flags alone can change.
    constexpr int kMostChanges = 24;
    if (changes_[value] >= kMostChanges && readings.in_range) readings.in_range = kZero;
    if (!found_.values[value].merge(readings)) return;
    ++changes_[value];
    pending_.push_back(value);
  }

  void add_to_operand(const Operand& operand, const Readings& readings) {
    if (readings.as_structure) found_.structural_operands.emplace(operand.node, operand.position);
    add(operand.value, readings);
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
            if (binding.outputs[i].steers)
              add(outputs[i], {.ends_a_loop = true, .as_structure = true, .verbatim = true});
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
      const Operand operand = operand_of(id, i);
      if (operand.role == Role::kStructure || operand.role == Role::kSteering) {
        add_to_operand(operand, as_structure(operand));
      } else if (is_assertion(operand)) {
        add_to_operand(operand, {.as_structure = true, .is_asserted = true});
      } else if (is_end && operand.role != Role::kShapeOnly && !enters_a_region(facts, operand.value)) {
        add_to_operand(operand, operand.role == Role::kIndex ? as_index(operand) : Readings{.as_data = true});
      }
    }
    if (facts.literal) found_.literals[id].as_data = is_end;
    for_each_attribute(node.attributes, [&](const Attribute& attribute) {
      const auto* refs = std::get_if<ValueRefs>(&attribute.value);
      for (const ValueId value : refs != nullptr ? refs->ids : std::vector<ValueId>{}) add(value, {.as_data = true});
    });
  }

  /// A truth value that a node reads, which gives nothing.
  bool is_assertion(const Operand& operand) const {
    const bool is_truth = operand.role != Role::kShapeOnly && graph_.values[operand.value].type.dtype == DType::kBool;
    return is_truth && flow_.facts(operand.node).glue && graph_.nodes[operand.node].output(0) == kNone;
  }

  Readings as_structure(const Operand& operand) const {
    const Facts& facts = flow_.facts(operand.node);
    if (operand.role == Role::kSteering) return {.as_structure = true, .as_size = true, .meets_data = true};
    Readings readings = {.as_structure = true, .verbatim = true};
    if (!facts.bindings.empty() && facts.bindings[0].trip_count != operand.value) {
      const RegionId region = flow_.region_of(operand.node);
      readings.ends_a_loop = graph_.regions[region].is_function && is_recursive(graph_, region);
      return readings;
    }
    readings.is_asserted = facts.glue;
    readings.as_size = !facts.glue;
    if (facts.tally && facts.tally->operand == operand.position) readings.tally = facts.tally;
    // A constant is dealt with where it lies, so only what is computed has to be followed.
    if (graph_.values[operand.value].data) return readings;
    for (const Window& window : graph_.format->windows(graph_, graph_.nodes[operand.node]))
      readings.as_start |= std::cmp_equal(window.start.operand, operand.position);
    return readings;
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
      if (node.inputs[i] != kNone) add_to_operand(operand_of(id, i), inherit(readings, value, operand_of(id, i)));
    }
    if (const std::optional<Role> role = flow_.facts(id).literal)
      found_.literals[id].merge(inherit(readings, value, {.node = id, .role = *role}));
  }

  void pass_across_border(const Readings& readings, ValueId source) {
    // One function may multiply shapes for one caller and weights for another.
    const Value& value = graph_.values[source];
    const bool is_large = value.type.static_shape().transform(element_count) > kLongestShape;
    if (readings.as_structure && is_signal(value) && is_large) return add(source, {.as_data = true});
    add(source, readings);
    if (!readings.as_structure) return;
    for (const NodeId reader : flow_.readers(source)) {
      const std::vector<ValueId>& inputs = graph_.nodes[reader].inputs;
      if (!enters_a_region(flow_.facts(reader), source)) continue;
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (inputs[i] == source) found_.structural_operands.emplace(reader, i);
      }
    }
  }

  /// What the readings of a node's result mean for one of its operands.
  Readings inherit(const Readings& of_result, ValueId result, const Operand& operand) const {
    const Role role = operand.role;
    if (role == Role::kShapeOnly || role == Role::kStructure || role == Role::kSteering) return {};
    Readings readings = {.ends_a_loop = of_result.ends_a_loop};
    if (of_result.as_structure) readings.merge(as_part_of_structure(of_result, result, operand));
    if (role == Role::kIndex) {
      const bool picks_data = std::exchange(readings.as_data, false) || of_result.as_data;
      if (picks_data || of_result.as_index()) readings.merge(as_index(operand));
      return readings;
    }
    readings.as_data |= of_result.as_data;
    if (of_result.as_index()) readings.merge(as_part_of_index(of_result, result, operand));
    // What is added to data before a comparison is a threshold too.
    const bool shifts_a_limit = role == Role::kForwarded || (role == Role::kAddend && !is_fed(operand.value));
    const bool is_compared = flow_.facts(operand.node).decides && is_fed(result);
    readings.as_limit |= readings.as_data && (is_compared || (of_result.as_limit && shifts_a_limit));
    return readings;
  }

  /// Whether an operand is part of the structure or the index that the node's result is used as, and not of the signal.
  bool shapes(ValueId result, const Operand& operand) const {
    if (is_trained({operand.role}) || is_quantization_parameter({operand.role})) return false;
    if (found_.origins[result] != Origin::kSignal || operand.value == kNone) return true;
    const Value& value = graph_.values[operand.value];
    if (found_.origins[operand.value] == Origin::kCounts) return true;
    return !is_signal(value) && !(flow_.facts(operand.node).decides && value.type.dtype == DType::kUnknown);
  }

  Readings as_part_of_structure(const Readings& structure, ValueId result, const Operand& operand) const {
    if (!shapes(result, operand)) return {.as_data = true};
    const Facts& facts = flow_.facts(operand.node);
    // A model has to cope with either outcome of a comparison with data, and with either branch. Only the comparison
    // that an assertion makes has to hold, and one that excludes a number holds for nearly any.
    const bool compares = (facts.decides && !reads_truth_values(operand.node)) ||
                          (operand.role == Role::kMask && facts.operands.size() == 1);
    const bool has_to_hold = structure.is_asserted && !(compares && (structure.is_compared || facts.excludes));
    const bool may_go_either_way = !has_to_hold && (compares || !structure.as_size);
    const bool is_learned = facts.decides && operand.value != kNone &&
                            is_float(graph_.values[operand.value].type.dtype) &&
                            flow_.stage(result) == Stage::kConstant && !structure.as_size;
    if (may_go_either_way && (is_fed(result) || is_learned)) return {.as_data = true, .as_limit = true};

    const bool is_moved = operand.role == Role::kForwarded && !has_fed_index(operand.node);
    return {.as_structure = true,
            .as_size = structure.as_size,
            .as_start = structure.as_start && operand.role != Role::kFactor && operand.role != Role::kNonZero,
            .is_asserted = structure.is_asserted,
            .verbatim = structure.verbatim && is_moved,
            .meets_data = structure.meets_data || (is_fed(result) && !is_moved),
            .is_compared = structure.is_compared || compares,
            .tally = is_moved && has_same_count(operand.value, result) ? structure.tally : std::nullopt};
  }

  bool reads_truth_values(NodeId id) const {
    const ValueId first = graph_.nodes[id].input(0);
    return first != kNone && graph_.values[first].type.dtype == DType::kBool && is_fed(first);
  }

  bool has_fed_index(NodeId id) const {
    const std::vector<ValueId>& inputs = graph_.nodes[id].inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (flow_.facts(id).operands[i].role == Role::kIndex && is_fed(inputs[i])) return true;
    }
    return false;
  }

  std::optional<uint64_t> count_in(ValueId value) const {
    return value == kNone ? 1 : graph_.values[value].type.static_shape().transform(element_count);
  }
  bool has_same_count(ValueId first, ValueId second) const { return count_in(first) == count_in(second); }

  Readings as_index(const Operand& index) const {
    const std::vector<Use>& operands = flow_.facts(index.node).operands;
    const auto is_table = [](const Use& use) { return use.role == Role::kForwarded || use.role == Role::kData; };
    const ValueId table = graph_.nodes[index.node].input(std::ranges::find_if(operands, is_table) - operands.begin());
    // Without a table, as in one-hot coding, they are ids that whatever follows may have learned about.
    const bool learned = table == kNone || holds_weights(table);
    const int64_t size = operands[index.position].extent;
    return {.as_lookup = learned,
            .as_position = !learned,
            .in_range = Interval{0, static_cast<double>(std::max<int64_t>(size - 1, 0))},
            .table_size = size,
            .table_end = operands[index.position].end()};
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

  Readings as_part_of_index(const Readings& index, ValueId result, const Operand& operand) const {
    if (!shapes(result, operand)) return {.as_data = true};
    const Facts& facts = flow_.facts(operand.node);
    Readings readings = {.of_a_lookup = index.as_lookup || index.of_a_lookup,
                         .in_formula = index.in_formula,
                         .table_size = index.table_size};
    if (operand.role == Role::kForwarded) {
      readings.merge({.as_lookup = index.as_lookup,
                      .as_position = index.as_position,
                      .as_term = index.as_term,
                      .as_divisor = index.as_divisor,
                      .as_modulus = index.as_modulus,
                      .in_range = index.in_range});
      readings.table_end = index.table_end;
      return readings;
    }
    const bool is_single = count_in(operand.value) == 1 && !is_fed(operand.value);
    const bool meets_plain_ids = are_others_plain_ids(flow_, operand.node, operand.value);
    if (facts.decides) {
      // Any numbers give valid positions, unless they also decide how many there are, or choose between two formulas.
      if (decides_a_size(result, operand)) return {.as_structure = true, .as_size = true, .is_compared = true};
      const bool chooses_a_formula = is_single && !meets_plain_ids && found_.origins[result] != Origin::kSignal;
      if (!chooses_a_formula && (is_fed(result) || flow_.stage(result) == Stage::kConstant)) return {.as_data = true};
    }
    // Single numbers that only meet sizes are wiring, except for an offset into a learned table.
    const bool only_meets_sizes = !is_fed(result) && flow_.stage(result) != Stage::kConstant;
    const bool is_offset = readings.of_a_lookup && meets_plain_ids && operand.role == Role::kAddend;
    if ((is_single && only_meets_sizes && !is_offset) || index.as_divisor || index.as_modulus)
      return {.as_structure = true, .as_size = true};

    const bool is_linear = operand.role == Role::kAddend || (operand.role == Role::kFactor && !divides(facts));
    readings.in_formula |= !is_linear || (is_single && !meets_plain_ids);
    // Without what is added to ids, an index only gets smaller.
    if (is_single && meets_plain_ids && operand.role == Role::kAddend && !facts.subtracts) readings.in_formula = false;
    readings.as_term = true;
    readings.as_modulus = operand.role == Role::kNonZero && facts.wraps;
    readings.as_divisor = operand.role == Role::kNonZero && !facts.wraps;
    if (operand.role != Role::kNonZero) readings.in_range = range_of_term(index.in_range.value_or(kZero), operand);
    return readings;
  }

  static bool divides(const Facts& facts) {
    return facts.literal == Role::kNonZero || std::ranges::contains(facts.operands, Role::kNonZero, &Use::role);
  }

  bool decides_a_size(ValueId result, const Operand& operand) const {
    return operand.value != kNone && !is_fed(result) && graph_.values[operand.value].type.static_shape() &&
           !graph_.values[result].type.static_shape();
  }

  /// Undoes a sum or a product with a number that will stay. Any other term is safest at zero.
  Interval range_of_term(Interval whole, const Operand& term) const {
    const Node& node = graph_.nodes[term.node];
    const Facts& facts = flow_.facts(term.node);
    if (term.role == Role::kUpperBound) return whole;
    if (term.value == kNone || node.inputs.size() != 2 || node.inputs[1 - term.position] == kNone) return kZero;
    const auto& other = graph_.values[node.inputs[1 - term.position]].data;
    if (!other || other->number_count() != 1 || facts.operands[1 - term.position].role != term.role) return kZero;
    const double number = other->numbers()[0];
    if (!std::isfinite(number) || !is_well_known(number, other->dtype)) return kZero;
    if (term.role == Role::kFactor && number > 0)
      return {std::ceil(whole.low / number), std::floor(whole.high / number)};
    if (term.role != Role::kAddend) return kZero;
    if (!facts.subtracts) return {whole.low - number, whole.high - number};
    return term.position == 0 ? Interval{whole.low + number, whole.high + number}
                              : Interval{number - whole.high, number - whole.low};
  }

  const Dataflow& flow_;
  const Graph& graph_;
  std::vector<std::vector<ValueId>> sources_;
  std::vector<int> changes_;
  std::map<std::pair<NodeId, size_t>, Role> free_starts_;
  GraphReadings found_;
  std::vector<ValueId> pending_;
};

}  // namespace

bool Readings::merge(const Readings& other) {
  constexpr std::array kFlags = {&Readings::as_data,     &Readings::as_limit,     &Readings::ends_a_loop,
                                 &Readings::as_lookup,   &Readings::as_position,  &Readings::as_term,
                                 &Readings::of_a_lookup, &Readings::in_formula,   &Readings::as_divisor,
                                 &Readings::as_modulus,  &Readings::as_structure, &Readings::as_size,
                                 &Readings::as_start,    &Readings::is_asserted,  &Readings::verbatim,
                                 &Readings::meets_data,  &Readings::is_compared};
  bool has_changed = false;
  for (const auto flag : kFlags) {
    has_changed |= other.*flag && !(this->*flag);
    this->*flag |= other.*flag;
  }
  if (other.tally && !tally) {
    tally = other.tally;
    has_changed = true;
  }
  if (other.in_range) {
    const Interval both = in_range ? overlap(*in_range, *other.in_range) : *other.in_range;
    has_changed |= !in_range || both.low != in_range->low || both.high != in_range->high;
    in_range = both;
  }
  if (other.table_size > 0 && (table_size == 0 || other.table_size < table_size)) {
    table_size = other.table_size;
    table_end = other.table_end;
    has_changed = true;
  }
  data_use = more_demanding(data_use, other.data_use);
  return has_changed;
}

GraphReadings find_readings(const Dataflow& flow) { return Tracer(flow).run(); }

}  // namespace biopsy
