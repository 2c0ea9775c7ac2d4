#include "graph/roles.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/limits.h"

namespace biopsy {
namespace {

/// Higher for a role that fewer numbers suit.
int demand_of(Role role) {
  switch (role) {
    case Role::kShapeOnly: return 0;
    case Role::kForwarded: return 1;
    case Role::kData: return 2;
    case Role::kAddend: return 3;
    case Role::kFactor: return 4;
    case Role::kMask: return 5;
    case Role::kBias: return 6;
    case Role::kGain: return 7;
    case Role::kKernel: return 8;
    case Role::kLowerBound: return 9;
    case Role::kUpperBound: return 10;
    case Role::kNonZero: return 11;
    case Role::kUnitRange: return 12;
    case Role::kPositive: return 13;
    case Role::kFraction: return 14;
    case Role::kScale: return 15;
    case Role::kZeroPoint: return 16;
    case Role::kOpaque: return 17;
    case Role::kIndex: return 18;
    case Role::kSteering: return 19;
    case Role::kStructure: return 20;
  }
  std::unreachable();
}

bool demands_more(const Use& use, const Use& other) {
  if (use.role != other.role) return demand_of(use.role) > demand_of(other.role);
  return use.extent > 0 && (other.extent == 0 || use.extent < other.extent);
}

/// Whether an operand is part of the structure that the node's result is used as. Structure ends where the network's
/// own numbers begin, or a detector's box indices would make every weight before them structural.
bool shapes_the_result(const Dataflow& flow, ValueId result, NodeId node, size_t operand) {
  const Facts& facts = flow.facts(node);
  const Use& use = facts.operands[operand];
  if (use.role == Role::kShapeOnly || is_trained(use) || is_quantization_parameter(use)) return false;
  if (flow.stage(result) != Stage::kData) return true;
  const ValueId id = flow.graph().nodes[node].inputs[operand];
  const Value& value = flow.graph().values[id];
  if (flow.stage(id) == Stage::kData) {
    return !is_signal(value) && !(facts.decides && value.type.dtype == DType::kUnknown);
  }
  // A lone number here is a limit or a step, which may decide whether a loop ends.
  return !is_signal(value) || value.type.static_shape().transform(element_count) == 1;
}

class Propagation {
 public:
  Propagation(const Dataflow& flow, bool with_structure)
      : flow_(flow),
        graph_(flow.graph()),
        with_structure_(with_structure),
        uses_(graph_.values.size(), Use{.role = Role::kShapeOnly}),
        sources_(find_sources(flow)) {}

  std::vector<Use> run() && {
    for (const Region& region : graph_.regions) {
      for (const NodeId id : region.nodes) add_direct_uses(id);
      for (const ValueId output : region.outputs) add(output, {});
    }
    for (const Value& value : graph_.values) {
      if (!value.quantization) continue;
      add(value.quantization->scale_value, {.role = Role::kScale});
      add(value.quantization->zero_point_value, {.role = Role::kZeroPoint});
    }
    while (!pending_.empty()) {
      const ValueId value = pending_.back();
      pending_.pop_back();
      pass_back(value);
    }
    return std::move(uses_);
  }

 private:
  void add(ValueId value, Use use) {
    if (value == kNone || (is_structural(use) && !with_structure_) || !demands_more(use, uses_[value])) return;
    uses_[value] = use;
    pending_.push_back(value);
  }

  /// What the neighbours of a node add to the use of one of its operands.
  Use in_context(Use use, NodeId id, ValueId operand) const {
    // Of the operands of a maximum or minimum, only a constant one is a bound.
    const bool is_bound = use.role == Role::kLowerBound || use.role == Role::kUpperBound;
    if (is_bound && flow_.facts(id).operands[0].role == use.role && operand != kNone &&
        flow_.stage(operand) == Stage::kData)
      return {};
    const auto is_measured_scale = [&](ValueId value) {
      return flow_.producer(value) != kNone && flow_.facts(flow_.producer(value)).measured_scale == value;
    };
    if (use.role == Role::kFactor && std::ranges::any_of(flow_.reads(id), is_measured_scale)) return {Role::kScale};
    if (use.role == Role::kKernel && use.extent > 0)
      use.extent = effective_fan_in(id, std::min<int64_t>(use.extent, limits::kElements));
    return use;
  }

  /// A quantised result whose zero point is the lowest value cannot be negative, so a converter drops its ReLU.
  bool clamps_at_zero(NodeId id) const {
    const ValueId result = graph_.nodes[id].output(0);
    if (result == kNone) return false;
    const Value& value = graph_.values[result];
    std::vector<int64_t> zero_points = value.quantization ? value.quantization->zero_points : std::vector<int64_t>{};
    for (const QuantizedOperand& operand : flow_.facts(id).quantized) {
      if (operand.value != result || operand.zero_point == kNone) continue;
      if (const auto& data = graph_.values[operand.zero_point].data) zero_points = data->integers(0, 1);
    }
    return !zero_points.empty() && static_cast<double>(zero_points[0]) == range_of(value.type.dtype).low;
  }

  /// A rectifier or gate after a kernel halves the variance, so the kernel may be twice as strong. A branch that is
  /// added to another has to be weaker, or a deep residual network would double its variance in every block.
  int64_t effective_fan_in(NodeId id, int64_t fan_in) const {
    constexpr int kReach = 6;  // Far enough for a bias, a normalisation and a quantisation pair.
    const auto is_data = [&](ValueId value) { return flow_.stage(value) == Stage::kData; };
    for (int step = 0; step < kReach; ++step) {
      const Facts& facts = flow_.facts(id);
      const Role first = facts.operands.empty() ? Role::kData : facts.operands[0].role;
      const bool merges = std::ranges::count_if(flow_.reads(id), is_data) > 1;
      if (merges && first == Role::kAddend) return fan_in * 4;
      if (facts.rectifies || clamps_at_zero(id) || (merges && first == Role::kFactor)) return (fan_in + 1) / 2;
      const ValueId result = graph_.nodes[id].output(0);
      if (result == kNone || flow_.readers(result).empty()) break;
      id = flow_.readers(result).front();
      if (std::ranges::contains(flow_.facts(id).operands, Role::kKernel, &Use::role)) break;
    }
    return fan_in;
  }

  void add_direct_uses(NodeId id) {
    const Node& node = graph_.nodes[id];
    const Facts& facts = flow_.facts(id);
    for (size_t i = 0; i < node.inputs.size(); ++i)
      add(node.inputs[i], in_context(facts.operands[i], id, node.inputs[i]));
    for (const Binding& binding : facts.bindings) {
      const Region& region = graph_.regions[binding.region];
      for (size_t i = 0; i < std::min(binding.outputs.size(), region.outputs.size()); ++i) {
        if (binding.outputs[i].steers) add(region.outputs[i], {.role = Role::kStructure});
      }
    }
  }

  void pass_back(ValueId value) {
    const Use use = uses_[value];
    for (const ValueId source : sources_[value]) add(source, use);
    const NodeId id = flow_.producer(value);
    if (id == kNone || !flow_.facts(id).bindings.empty()) return;
    const Node& node = graph_.nodes[id];
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kNone) continue;
      if (const auto inherited = inherit(use, value, id, i)) add(node.inputs[i], *inherited);
    }
  }

  /// What the use of a node's result means for one of its operands.
  std::optional<Use> inherit(const Use& use, ValueId result, NodeId id, size_t position) const {
    const Role role = flow_.facts(id).operands[position].role;
    const Stage stage = flow_.stage(graph_.nodes[id].inputs[position]);
    if (is_structural(use)) {
      if (!shapes_the_result(flow_, result, id, position))
        return Use{.role = role == Role::kForwarded ? Role::kData : role};
      const bool meets_data =
          flow_.stage(result) == Stage::kData && (role != Role::kForwarded || stage != Stage::kData);
      if (meets_data || use.role == Role::kSteering) return Use{.role = Role::kSteering};
      return role == Role::kForwarded ? use : Use{.role = Role::kStructure};
    }
    if (role == Role::kForwarded) return use;
    if (stage != Stage::kConstant) return std::nullopt;
    // An epsilon added to a variance, a scale multiplied by another, or a clamp that guards a logarithm or a divisor.
    const bool arithmetic = role == Role::kAddend || role == Role::kFactor || role == Role::kNonZero;
    const bool must_be_positive = use.role == Role::kPositive || use.role == Role::kScale;
    const bool guards = role == Role::kLowerBound && (must_be_positive || use.role == Role::kNonZero);
    if (guards || (arithmetic && must_be_positive)) return Use{.role = Role::kPositive};
    return std::nullopt;
  }

  const Dataflow& flow_;
  const Graph& graph_;
  bool with_structure_;
  std::vector<Use> uses_;
  std::vector<std::vector<ValueId>> sources_;
  std::vector<ValueId> pending_;
};

}  // namespace

std::vector<Use> find_uses(const Dataflow& flow) { return Propagation(flow, /*with_structure=*/true).run(); }

std::vector<Use> find_data_uses(const Dataflow& flow) { return Propagation(flow, /*with_structure=*/false).run(); }

Use more_demanding(const Use& first, const Use& second) { return demands_more(second, first) ? second : first; }

bool is_signal(const Value& value) {
  const DType dtype = value.type.dtype;
  return is_float(dtype) || value.quantization != nullptr || (is_integer(dtype) && bit_width(dtype) <= 8);
}

std::vector<std::vector<ValueId>> find_sources(const Dataflow& flow) {
  const Graph& graph = flow.graph();
  std::vector<std::vector<ValueId>> sources(graph.values.size());
  const auto add = [&](const Binding& binding) {
    const Region& region = graph.regions[binding.region];
    for (size_t i = 0; i < std::min(binding.inputs.size(), region.inputs.size()); ++i) {
      if (binding.inputs[i].source != kNone) sources[region.inputs[i]].push_back(binding.inputs[i].source);
    }
    for (size_t i = 0; i < std::min(binding.outputs.size(), region.outputs.size()); ++i) {
      const Binding::Output& output = binding.outputs[i];
      if (output.target != kNone) sources[output.target].push_back(region.outputs[i]);
      for (const ValueId input : output.next_inputs) sources[input].push_back(region.outputs[i]);
    }
  };
  for (const Region& region : graph.regions) {
    for (const NodeId id : region.nodes) std::ranges::for_each(flow.facts(id).bindings, add);
  }
  return sources;
}

}  // namespace biopsy
