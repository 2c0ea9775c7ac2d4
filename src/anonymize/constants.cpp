#include "anonymize/constants.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "anonymize/constant_policy.h"
#include "anonymize/stand_ins.h"
#include "anonymize/weights.h"
#include "base/error.h"
#include "base/text.h"
#include "graph/edit.h"

namespace biopsy {
namespace {

using Reason = Ledger::Reason;
using Operand = std::pair<NodeId, size_t>;

struct Split {
  ValueId value = kNone;
  RegionId region = kNone;
  std::vector<Operand> structural_operands;
};

std::vector<Split> plan_splits(const Dataflow& flow, const GraphReadings& readings, const DataPolicy& policy) {
  const Graph& graph = flow.graph();
  std::map<ValueId, std::vector<Operand>> structural;
  for (const auto& [node, position] : readings.structural_operands)
    structural[graph.nodes[node].inputs[position]].emplace_back(node, position);
  std::map<ValueId, size_t> reads;
  for (const Node& node : graph.nodes) {
    for_each_operand(node, [&](ValueId id) {
      if (structural.contains(id)) ++reads[id];
    });
  }
  std::vector<Split> splits;
  for (auto& [id, operands] : structural) {
    const Value& value = graph.values[id];
    if (!value.data || flow.owner(id) == kNone || policy.spared.contains(item_key(value))) continue;
    // Where the ways part only further on, it has to stay whole. A region's output may be structure too.
    const bool is_inner_output = flow.owner(id) != kMainRegion && flow.output_position(id) != kNone;
    const bool has_other_readers = reads[id] > operands.size() || flow.output_position(id) != kNone;
    if (is_inner_output || !has_other_readers) continue;
    const ConstantPolicy chosen =
        policy_for(*value.data, readings.values[id], readings.sizes, value.quantization != nullptr);
    if (chosen.kind == ConstantPolicy::Kind::kSplit) splits.push_back({id, flow.owner(id), std::move(operands)});
  }
  return splits;
}

/// Sorts constants into groups of the same type and content, reading no more of them than it takes to tell.
std::vector<std::vector<ValueId>> group_equal(const Graph& graph, const std::vector<ValueId>& constants) {
  constexpr uint64_t kSample = 64;
  const auto data_of = [&](ValueId id) -> const Tensor& { return *graph.values[id].data; };
  std::vector<std::vector<ValueId>> groups;
  std::map<std::tuple<DType, uint64_t, std::string>, std::vector<ValueId>> alike;
  for (const ValueId id : constants) {
    const Tensor& data = data_of(id);
    if (data.strings) {
      groups.push_back({id});  // The renamer keeps words equal.
    } else {
      alike[{data.dtype, data.count(), data.bytes.head(kSample)}].push_back(id);
    }
  }
  for (auto& [sample, ids] : alike) {
    const bool is_settled = ids.size() == 1 || data_of(ids[0]).bytes.size() <= kSample;
    std::map<uint64_t, std::vector<ValueId>> by_content;
    for (const ValueId id : ids) by_content[is_settled ? 0 : data_of(id).bytes.content_hash()].push_back(id);
    for (auto& [hash, equal] : by_content) groups.push_back(std::move(equal));
  }
  // In the order of the model, and not of the private numbers.
  std::ranges::sort(groups);
  return groups;
}

class ConstantReplacer {
 public:
  ConstantReplacer(Graph& graph, const Dataflow& flow, const GraphReadings& readings, const DataPolicy& policy,
                   Renamer& renamer, Ledger& ledger)
      : graph_(graph),
        flow_(flow),
        readings_(readings.values),
        sizes_(readings.sizes),
        policy_(policy),
        renamer_(renamer),
        ledger_(ledger) {}

  /// Deals with opaque and damaged content. True if the constant's policy is still open.
  bool prepare(ValueId id) {
    Tensor& data = *graph_.values[id].data;
    if (data.bytes.empty() && !data.strings) return false;
    if (readings_[id].data_use.role == Role::kOpaque || data.dtype == DType::kUnknown) {
      handle_opaque(id, data);
      return false;
    }
    const uint64_t size = storage_size(data.dtype, data.count());
    if (data.bytes.size() < size) {
      fail("the constant {} has only {} bytes of data, too few for its type", describe(graph_, {id}),
           data.bytes.size());
    }
    data.bytes = data.bytes.slice(0, size);  // Anything could hide after the last element.
    return !policy_.keep_weights;
  }

  void replace(const std::vector<ValueId>& equal) {
    const Tensor first = *graph_.values[equal[0]].data;
    // A long constant that stayed as structure would give away its twin that is data.
    const bool share_a_policy = first.count() > kLongestShape;
    Readings of_all;
    for (const ValueId id : equal) of_all.merge(readings_[id]);
    std::vector<ValueId> going;
    Readings of_going;
    for (const ValueId id : equal) {
      Readings readings = readings_[id];
      readings.as_data |= share_a_policy && of_all.as_data;
      if (stays(id, readings)) continue;
      going.push_back(id);
      of_going.merge(readings);
    }
    if (going.empty()) return;
    const uint64_t seed = combine(policy_.seed, graph_.values[equal[0]].key);
    const Tensor fresh =
        with_traits(stand_in_constant(first, of_going, seed, renamer_), first, of_going, policy_.traits, seed);
    for (const ValueId id : going) {
      Tensor& data = *graph_.values[id].data;
      data = replacement(data, {}, seed, renamer_);  // For its own shape, words and sparsity.
      data.bytes = fresh.bytes;
      ledger_.replaced.push_back({id});
      note_unlisted_readers(id);
    }
  }

 private:
  bool stays(ValueId id, const Readings& readings) {
    const Value& value = graph_.values[id];
    ConstantPolicy chosen = {ConstantPolicy::Kind::kKeep, Reason::kSpared};
    if (!policy_.spared.contains(item_key(value)))
      chosen = policy_for(*value.data, readings, sizes_, value.quantization != nullptr);
    const std::optional<Reason> reason = settle(chosen, graph_, {id}, policy_.opaque, ledger_);
    if (reason) keep(id, *value.data, *reason);
    return reason.has_value();
  }

  void keep(ValueId id, const Tensor& data, Reason reason) {
    ledger_.kept.push_back({{id}, reason, searchable_content(data), lone_number(data)});
  }

  void handle_opaque(ValueId id, Tensor& data) {
    if (keeps_opaque(graph_, {id}, policy_.opaque)) return keep(id, data, Reason::kOpaque);
    data.bytes = Bytes::zeros(data.bytes.size());
    ledger_.dropped.push_back({id});
  }

  void note_unlisted_readers(ValueId id) {
    for (const NodeId reader : flow_.readers(id)) {
      const Node& node = graph_.nodes[reader];
      // An only operand is the data that the operator works on.
      if (flow_.facts(reader).unlisted && node.inputs.size() > 1 && std::ranges::contains(node.inputs, id))
        ledger_.unlisted_readers.insert(printable(node.op));
    }
  }

  Graph& graph_;
  const Dataflow& flow_;
  const std::vector<Readings>& readings_;
  const ShownSizes& sizes_;
  const DataPolicy& policy_;
  Renamer& renamer_;
  Ledger& ledger_;
};

}  // namespace

bool split_constants(Graph& graph, const Dataflow& flow, const GraphReadings& readings, const DataPolicy& policy) {
  const std::vector<Split> splits = plan_splits(flow, readings, policy);
  if (splits.empty()) return false;
  std::unordered_set<std::string> names;
  for (const Value& value : graph.values) names.insert(value.name);
  for (const Split& split : splits) {
    const ValueId id = copy_constant(graph, split.region, split.value, names);
    for (const auto& [node, position] : split.structural_operands) graph.nodes[node].inputs[position] = id;
  }
  return true;
}

ValueId copy_constant(Graph& graph, RegionId region, ValueId constant, std::unordered_set<std::string>& names) {
  Value copy = graph.values[constant];
  copy.name = take_unique_name(names, copy.name);
  copy.key = 0;
  graph.edited = true;
  return graph.regions[region].locals.emplace_back(graph.add(std::move(copy)));
}

void replace_constants(Graph& graph, const Dataflow& flow, const GraphReadings& readings, const std::vector<bool>& done,
                       const DataPolicy& policy, Renamer& renamer, Ledger& ledger) {
  ConstantReplacer replacer(graph, flow, readings, policy, renamer, ledger);
  std::vector<ValueId> open;
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (graph.values[id].data && !done[id] && replacer.prepare(id)) open.push_back(id);
  }
  for (const std::vector<ValueId>& equal : group_equal(graph, open)) replacer.replace(equal);
}

}  // namespace biopsy
