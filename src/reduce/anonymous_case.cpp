#include "reduce/anonymous_case.h"

#include <algorithm>
#include <array>

#include "anonymize/activations.h"
#include "anonymize/fed_structure.h"
#include "anonymize/names.h"
#include "anonymize/weights.h"
#include "graph/generate.h"
#include "graph/print.h"
#include "graph/roles.h"
#include "graph/statistics.h"

namespace biopsy::moves {
namespace {

constexpr std::array<Outliers, kVariants> kOutliers = {Outliers::kNone, Outliers::kLarge, Outliers::kReal,
                                                       Outliers::kNone};

/// Runs that were given the same data get the same stand-in, and others another one.
uint64_t seed_for_run(const Case& real, size_t run, Key key, uint64_t seed) {
  const std::vector<const Recording*> runs = real.runs();
  const auto content = [&](size_t i) {
    uint64_t hash = 0;
    if (!runs[i]->contains(key)) return hash;
    for_each_tensor(runs[i]->at(key), [&](const Tensor& data) { hash = combine(hash, fingerprint(data, true)); });
    return hash;
  };
  size_t first = 0;
  while (first < run && content(first) != content(run)) ++first;
  return first == 0 ? combine(seed, key) : combine(combine(seed, key), first);
}

std::map<ValueId, Tensor> input_tensors(const Graph& graph, const Recording& run) {
  std::map<ValueId, Tensor> tensors;
  for (const ValueId id : graph.main().inputs) {
    const auto found = run.find(graph.values[id].key);
    if (found != run.end() && found->second.kind == Datum::Kind::kTensor) tensors[id] = found->second.tensor;
  }
  return tensors;
}

void replace_inputs(const Case& real, const DataPolicy& policy, Outliers outliers, Renamer& renamer,
                    AnonymousCase& result) {
  const Graph& graph = result.subject.graph;
  const Dataflow flow(graph);
  const std::vector<Use> uses = find_uses(flow);
  const GraphReadings readings = find_readings(flow);
  const std::vector<Recording*> runs = result.subject.runs();
  std::set<ValueId> replaced;
  for (size_t run = 0; run < runs.size(); ++run) {
    const FedStructure structure(flow, readings, input_tensors(graph, *runs[run]), policy.traits);
    for (const ValueId id : graph.main().inputs) {
      const Value& input = graph.values[id];
      if (!runs[run]->contains(input.key)) continue;
      uint64_t seed = seed_for_run(real, run, input.key, policy.seed);
      for_each_tensor(runs[run]->at(input.key), [&](Tensor& tensor) {
        const auto keep = [&](Ledger::Reason reason) {
          result.ledger.kept.push_back({{id}, reason, searchable_content(tensor)});
        };
        if (policy.spared.contains(item_key(input))) return keep(Ledger::Reason::kSpared);
        Tensor fresh;
        ++seed;
        if (structure.covers(id)) {
          fresh = structure.stand_in(id, seed);
          const bool was_drawn = readings.values[id].tally || tensor.dtype == DType::kBool;
          if (fresh.bits() == tensor.bits() && !was_drawn) return keep(Ledger::Reason::kRealShape);
        } else {
          fresh = stand_in_activation(tensor, uses[id], outliers, seed, renamer);
          fresh = with_traits(std::move(fresh), tensor, readings.values[id], policy.traits, seed);
          result.replaced_inputs.emplace_back(label(graph, id), tensor);
        }
        tensor = std::move(fresh);
        replaced.insert(id);
        result.has_other_structure |= readings.values[id].as_size;
      });
    }
  }
  for (const ValueId id : graph.main().inputs) {
    if (replaced.contains(id)) result.ledger.inputs.push_back({id});
  }
}

/// Sums of 8-bit products saturate on some processors, and evenly spread weights do that far more than learned ones.
/// So that new data makes no bug of its own, a kernel gets 7 bits, unless outliers are wanted and the real one has
/// them.
void narrow_kernels(const Graph& real, Outliers outliers, AnonymousCase& result) {
  constexpr double kLargest = 63;
  Graph& graph = result.subject.graph;
  const std::vector<Use> uses = find_uses(Dataflow(graph));
  for (const Ledger::Item& item : result.ledger.replaced) {
    if (item.value == kNone || uses[item.value].role != Role::kKernel) continue;
    Tensor& data = *graph.values[item.value].data;
    if (data.dtype != DType::kInt8 || data.sparsity) continue;
    const Statistics figures = statistics(*real.values[item.value].data);
    if (outliers != Outliers::kNone && std::max(-figures.low, figures.high) > kLargest + 1) continue;
    const uint64_t seed = fingerprint(data, /*by_content=*/false);
    data = with_traits(random_tensor(data.dtype, data.shape, {-kLargest, kLargest}, seed),
                       *real.values[item.value].data, result.ledger.traits, seed);
  }
}

/// As NonZero and a selection by a mask do.
bool counts_data(const Graph& graph) {
  const Dataflow flow(graph);
  return std::ranges::any_of(graph.main().nodes, [&](NodeId id) {
    const bool has_mask = std::ranges::contains(flow.facts(id).operands, Role::kMask, &Use::role);
    return flow.facts(id).decides || has_mask;
  });
}

}  // namespace

AnonymousCase make_anonymous(const Case& real, DataPolicy policy, size_t variant) {
  AnonymousCase result = {.subject = real.with(real.graph)};
  result.subject.forget_results();
  policy.seed = combine(policy.seed, variant);
  Renamer renamer(NamingMethod::kTag, policy.seed);
  Graph& graph = result.subject.graph;
  result.ledger = replace_data(graph, policy, renamer);
  narrow_kernels(real.graph, kOutliers[variant], result);
  replace_inputs(real, policy, kOutliers[variant], renamer, result);
  rename_all(graph, renamer);
  graph.anonymous = true;
  result.names = renamer.entries();
  return result;
}

AnonymousCase with_other_numbers(const Case& anonymous, const Ledger& ledger, const DataPolicy& policy,
                                 size_t variant) {
  AnonymousCase result = make_anonymous(anonymous, policy, variant);
  const Case drawn = std::exchange(result.subject, anonymous.with(anonymous.graph));
  result.subject.forget_results();
  std::vector<Value>& values = result.subject.graph.values;
  for (const Ledger::Item& item : ledger.replaced) {
    if (item.value != kNone && !values[item.value].data->strings)
      values[item.value].data = drawn.graph.values[item.value].data;
  }
  for (const Ledger::Item& item : ledger.rescaled)
    values[item.value].quantization = drawn.graph.values[item.value].quantization;
  for (const Ledger::Item& item : ledger.inputs) {
    const Value& input = values[item.value];
    for (size_t run = 0; run < drawn.runs().size() && input.type.dtype != DType::kString; ++run) {
      if (drawn.runs()[run]->contains(input.key))
        result.subject.runs()[run]->at(input.key) = drawn.runs()[run]->at(input.key);
    }
  }
  return result;
}

std::optional<Case> with_own_shapes(AnonymousCase anonymous, const Case& real, const Recorder& recorder) {
  Case& subject = anonymous.subject;
  if (!anonymous.has_other_structure && !counts_data(subject.graph)) return std::move(subject);
  const Recorded recorded = record(subject.graph, subject.values, recorder);
  if (recorded.failure && anonymous.has_other_structure && !record(real.graph, real.values, recorder).failure)
    return std::nullopt;
  apply_types(subject.graph, recorded.values, /*pin=*/false);
  return std::move(subject);
}

Case with_own_keys(Case subject) {
  Graph& graph = subject.graph;
  std::vector<Recording> runs(subject.runs().size());
  graph.last_value_key = 0;
  for (Value& value : graph.values) {
    const Key old = std::exchange(value.key, ++graph.last_value_key);
    for (size_t run = 0; run < runs.size(); ++run) {
      const Recording& values = *subject.runs()[run];
      if (values.contains(old)) runs[run][value.key] = values.at(old);
    }
  }
  for (size_t run = 0; run < runs.size(); ++run) *subject.runs()[run] = std::move(runs[run]);
  graph.last_node_key = 0;
  for (Node& node : graph.nodes) node.key = ++graph.last_node_key;
  return subject;
}

}  // namespace biopsy::moves
