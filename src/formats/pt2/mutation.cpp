#include "formats/pt2/mutation.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/limits.h"
#include "formats/pt2/calls.h"
#include "graph/edit.h"

namespace biopsy::pt2 {
namespace {

/// Their results may be part of their first argument. To list one too many costs an edge; one too few loses a write.
constexpr std::string_view kViews =
    "_autocast_to_full_precision _autocast_to_reduced_precision _conj _fw_primal _indices _make_dual _neg_view "
    "_nested_get_values _nested_view_from_buffer _nested_view_from_jagged _reshape_alias _sparse_broadcast_to "
    "_test_autograd_multiple_dispatch_view _unpack_dual _values adjoint alias as_strided broadcast_to ccol_indices "
    "chunk coalesce col_indices conj contiguous crow_indices detach diagonal dsplit expand expand_as flatten hsplit "
    "imag indices lift_fresh linalg_diagonal mH mT matrix_H moveaxis movedim narrow numpy_T permute pin_memory "
    "positive ravel real reshape reshape_as resolve_conj resolve_neg row_indices select slice slice_inverse split "
    "split_with_sizes squeeze swapaxes swapdims t tensor_split to transpose unbind unflatten unfold unsqueeze values "
    "view view_as view_as_complex view_as_real vsplit "
    // These do not declare it.
    "_unsafe_view alpha_dropout atleast_1d atleast_2d atleast_3d broadcast_tensors conj_physical data dropout einsum "
    "feature_alpha_dropout feature_dropout meshgrid sum_to_size to_dense type_as unsafe_chunk unsafe_split "
    "unsafe_split_with_sizes broadcast_in_dim collapse_view split_dim view_of";

constexpr std::string_view kUpdatesStatistics =
    "batch_norm native_batch_norm _native_batch_norm_legit _batch_norm_with_update _batch_norm_impl_index "
    "cudnn_batch_norm miopen_batch_norm instance_norm fused_moving_avg_obs_fake_quant _fused_moving_avg_obs_fq_helper";

bool is_in_place(std::string_view name) { return name.ends_with("__") ? name.starts_with("__i") : name.ends_with('_'); }

/// As in `add.out` and `max.dim_max`, whose tensors by keyword receive the results.
bool is_destination(const Node& node, const Argument& argument) {
  constexpr int64_t kKeyword = 2;
  if (argument.kind != kKeyword) return false;
  if (argument.name.starts_with("out")) return true;
  const std::string overload = node.op.substr(node.op.rfind('.') + 1);
  return overload.ends_with("out") || is_one_of(overload, "dim_max dim_min values values_stable dim_values");
}

bool updates_statistics(const Node& node, const Argument& argument) {
  const bool is_statistic = argument.name.starts_with("running_");
  return is_statistic && is_one_of(aten_name(node), kUpdatesStatistics) && node.get<int64_t>("training", 1) != 0 &&
         node.get<int64_t>("use_input_stats", 1) != 0;
}

void find_effects_of_operator(const Node& node, Call& call) {
  const std::string_view name = aten_name(node);
  // Nothing tells what a custom operator writes, but one without a result can have no other purpose.
  const bool writes_all = is_custom(node) && std::ranges::count(node.outputs, kNone) == std::ssize(node.outputs);
  size_t next_result = 0;
  for (const Argument& argument : call.arguments) {
    const bool is_first = &argument == &call.arguments.front();
    const bool is_returned = !name.empty() && ((is_first && is_in_place(name)) || is_destination(node, argument));
    for (size_t slot = argument.first_slot; slot < argument.first_slot + argument.slot_count; ++slot) {
      if (is_returned || writes_all || updates_statistics(node, argument)) call.written_slots.push_back(slot);
      if (is_returned && next_result < call.result_count) call.views.emplace_back(next_result++, slot);
    }
  }
  if (name.empty() || !is_one_of(name, kViews) || node.inputs.empty()) return;
  if (name == "einsum" && node.inputs.size() > 1) return;
  const bool is_one_each = call.arguments[0].slot_count == call.result_count;
  for (size_t result = 0; result < call.result_count; ++result) {
    call.views.emplace_back(result, is_one_each ? result : 0);
  }
}

/// A `no_grad` or `autocast` block is free to write its operands, and to return them.
void find_effects_of_body(const Graph& graph, const Region& body, Call& call) {
  const std::vector<size_t> slots = slots_for_body(call);
  if (slots.size() != body.inputs.size()) return;
  Storages storages;
  std::set<ValueId> written;
  for (const NodeId id : body.nodes) {
    const Node& node = graph.nodes[id];
    for (const size_t slot : call_of(node).written_slots) written.insert(storages.of(node.inputs[slot]));
    storages.add(node);
  }
  for (size_t i = 0; i < slots.size(); ++i) {
    if (written.contains(body.inputs[i])) call.written_slots.push_back(slots[i]);
    for (size_t result = 0; result < std::min(call.result_count, body.outputs.size()); ++result) {
      if (storages.of(body.outputs[result]) == body.inputs[i]) call.views.emplace_back(result, slots[i]);
    }
  }
}

class Versioner {
 public:
  Versioner(Graph& graph, RegionId region) : graph_(graph), region_(graph.regions[region]) {
    for (size_t position = 0; position < region_.nodes.size(); ++position) {
      const Node& node = graph.nodes[region_.nodes[position]];
      for (const ValueId id : node.inputs) last_reads_[id] = position;
      reserve_names(node.outputs);
    }
    for (const ValueId id : region_.outputs) last_reads_[id] = region_.nodes.size();
    for (const auto* given : {&region_.inputs, &region_.locals}) {
      reserve_names(*given);
      for (const ValueId id : *given) members_[id].push_back(id);
    }
  }

  void run() && {
    for (size_t position = 0; position < region_.nodes.size(); ++position) {
      Node& node = graph_.nodes[region_.nodes[position]];
      const std::vector<ValueId> results = node.outputs;
      for (ValueId& id : node.inputs) id = latest(id);
      std::set<ValueId> written;
      for (const size_t slot : call_of(node).written_slots) written.insert(storages_.of(node.inputs[slot]));
      for (const ValueId storage : written) supersede(members_[storage], node, position);
      storages_.add(node);
      for (const ValueId id : results) {
        if (id != kNone) members_[storages_.of(id)].push_back(id);
      }
    }
    for (const ValueId id : std::set(region_.outputs.begin(), region_.outputs.end())) pass_name_on(id);
    for (ValueId& id : region_.outputs) id = latest(id);
  }

 private:
  /// A runner knows inputs and outputs by their names in the file.
  void pass_name_on(ValueId output) {
    if (latest(output) == output) return;
    std::string& name = graph_.values[output].name;
    graph_.values[latest(output)].name = name;
    if (!std::ranges::contains(region_.inputs, output)) name = take_unique_name(names_, name + "_unwritten");
  }

  void reserve_names(const std::vector<ValueId>& ids) {
    for (const ValueId id : ids) {
      if (id != kNone) names_.insert(graph_.values[id].name);
    }
  }

  ValueId latest(ValueId id) const { return latest_.contains(id) ? latest_.at(id) : id; }

  void supersede(std::vector<ValueId>& members, Node& writer, size_t position) {
    std::erase_if(members, [&](ValueId id) { return last_reads_[id] <= position; });
    for (const ValueId id : members) {
      const Value& before = graph_.values[id];
      if (declaration_of(before).form != Form::kTensor) continue;
      limits::check_nodes(graph_.values.size());
      writer.inputs.push_back(latest(id));
      latest_[id] = graph_.add(Value{.name = take_unique_name(names_, before.name + "_written"),
                                     .type = before.type,
                                     .is_strided = before.is_strided,
                                     .origin = before.origin});
      writer.outputs.push_back(latest_[id]);
    }
  }

  Graph& graph_;
  Region& region_;
  Storages storages_;
  std::unordered_set<std::string> names_;
  // These go by the file's values, not by their versions.
  std::unordered_map<ValueId, size_t> last_reads_;
  std::unordered_map<ValueId, ValueId> latest_;
  std::unordered_map<ValueId, std::vector<ValueId>> members_;  // Of each storage.
};

}  // namespace

void find_effects(const Graph& graph, const Node& node, Call& call) {
  const std::vector<RegionId> bodies = bodies_of(node);
  if (bodies.empty()) find_effects_of_operator(node, call);
  for (const RegionId body : bodies) find_effects_of_body(graph, graph.regions[body], call);
  std::erase_if(call.written_slots, [&](size_t slot) { return node.inputs[slot] == kNone; });
  std::erase_if(call.views,
                [&](const auto& view) { return node.output(view.first) == kNone || node.input(view.second) == kNone; });
}

void add_versions(Graph& graph, RegionId region) {
  const auto writes = [&](NodeId id) { return !call_of(graph.nodes[id]).written_slots.empty(); };
  if (std::ranges::any_of(graph.regions[region].nodes, writes)) Versioner(graph, region).run();
}

void Storages::add(const Node& node) {
  const Call& call = call_of(node);
  for (const auto& [result, operand] : call.views) firsts_[node.outputs[result]] = of(node.inputs[operand]);
  for (size_t i = 0; call.result_count + i < node.outputs.size(); ++i) {
    firsts_[node.outputs[call.result_count + i]] = of(node.inputs[call.operand_count + i]);
  }
}

ValueId Storages::of(ValueId value) const { return firsts_.contains(value) ? firsts_.at(value) : value; }

}  // namespace biopsy::pt2
