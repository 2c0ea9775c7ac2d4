#include "reduce/moves/anonymize.h"

#include <algorithm>

#include "anonymize/activations.h"
#include "anonymize/names.h"
#include "anonymize/weights.h"
#include "graph/generate.h"
#include "graph/print.h"
#include "graph/roles.h"
#include "graph/statistics.h"
#include "reduce/moves/moves.h"
#include "reduce/moves/real_shapes.h"

namespace biopsy::moves {
namespace {

struct Anonymous {
  Case candidate;
  Anonymization record;
};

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

void replace_inputs(const Case& real, const DataPolicy& policy, Outliers outliers, Renamer& renamer,
                    Anonymous& result) {
  const Graph& graph = result.candidate.graph;
  const Dataflow flow(graph);
  const std::vector<Use> uses = find_uses(flow);
  const RealShapes shapes(flow, real.values);
  const std::vector<Recording*> runs = result.candidate.runs();
  Ledger& ledger = result.record.ledger;
  for (const ValueId id : graph.main().inputs) {
    const Value& input = graph.values[id];
    const bool spared = policy.spared.contains(item_key(input));
    bool replaced = false;
    for (size_t run = 0; run < runs.size(); ++run) {
      if (!runs[run]->contains(input.key)) continue;
      uint64_t seed = seed_for_run(real, run, input.key, policy.seed);
      for_each_tensor(runs[run]->at(input.key), [&](Tensor& tensor) {
        if (spared || shapes.may_stay(id, tensor, uses[id])) {
          return ledger.kept.push_back(
              {{id}, spared ? Ledger::Reason::kSpared : Ledger::Reason::kRealShape, searchable_content(tensor)});
        }
        result.record.replaced_inputs.emplace_back(label(graph, id), tensor);
        tensor = stand_in_activation(tensor, uses[id], outliers, ++seed, renamer);
        replaced = true;
      });
    }
    if (replaced) ledger.inputs.push_back({id});
  }
}

/// Sums of 8-bit products saturate on some processors, and evenly spread weights do that far more than learned ones.
/// So that new data makes no bug of its own, a kernel gets 7 bits, unless outliers are wanted and the real one has
/// them.
void narrow_kernels(const Graph& real, Outliers outliers, Anonymous& result) {
  constexpr double kLargest = 63;
  Graph& graph = result.candidate.graph;
  const std::vector<Use> uses = find_uses(Dataflow(graph));
  for (const Ledger::Item& item : result.record.ledger.replaced) {
    if (item.value == kNone || uses[item.value].role != Role::kKernel) continue;
    Tensor& data = *graph.values[item.value].data;
    if (data.dtype != DType::kInt8 || data.sparsity) continue;
    const Statistics figures = statistics(*real.values[item.value].data);
    if (outliers != Outliers::kNone && std::max(-figures.low, figures.high) > kLargest + 1) continue;
    data = random_tensor(data.dtype, data.shape, {-kLargest, kLargest}, fingerprint(data, /*by_content=*/false));
  }
}

/// Each variant draws other numbers, and some have outliers among the inputs.
constexpr std::array kVariants = {Outliers::kNone, Outliers::kLarge, Outliers::kReal, Outliers::kNone};

Anonymous make_anonymous(const Case& base, DataPolicy policy, uint64_t variant) {
  Anonymous result = {.candidate = base.with(base.graph)};
  result.candidate.forget_results();
  policy.seed = combine(policy.seed, variant);
  Renamer renamer(NamingMethod::kTag, policy.seed);
  Graph& graph = result.candidate.graph;
  result.record.ledger = replace_data(graph, policy, renamer);
  narrow_kernels(base.graph, kVariants[variant], result);
  replace_inputs(base, policy, kVariants[variant], renamer, result);
  rename_all(graph, renamer);
  graph.anonymous = true;
  result.record.names = renamer.entries();
  return result;
}

/// Each thing that was replaced, with its description in the original's terms.
std::vector<std::pair<ItemKey, std::string>> private_items(const Graph& graph, const Ledger& ledger) {
  std::vector<std::pair<ItemKey, std::string>> items;
  std::unordered_set<ItemKey> seen;
  const auto add = [&](const std::vector<Ledger::Item>& list, std::string_view prefix) {
    for (const Ledger::Item& item : list) {
      const ItemKey key = item.value != kNone ? item_key(graph.values[item.value]) : item_key(graph.nodes[item.node]);
      if (seen.insert(key).second)
        items.emplace_back(key, std::string(item.value != kNone ? prefix : "") + describe(graph, item));
    }
  };
  add(ledger.replaced, "the weight ");
  add(ledger.inputs, "the real data of the value ");
  add(ledger.rescaled, "the quantisation of ");
  return items;
}

/// Turns the spared tensors of the best case into shareable numbers where it can, and strikes those from the record.
void list_numbers(Search& search, const Case& base, std::unordered_set<ItemKey>& spared, Anonymization& record) {
  std::vector<Key> listable;
  for (ValueId id = 0; id < std::ssize(base.graph.values); ++id) {
    const Value& value = base.graph.values[id];
    if (spared.contains(item_key(value)) && can_be_listed(value, data_of(base, id))) listable.push_back(value.key);
  }
  if (listable.size() < spared.size()) return;
  record.derived = make_numbers_shareable(search, listable);
  for (ValueId id = 0; id < std::ssize(base.graph.values); ++id) {
    const Value& value = base.graph.values[id];
    if (!record.derived.cleared.contains(value.key)) continue;
    spared.erase(item_key(value));
    std::erase_if(record.ledger.kept, [&](const Ledger::Kept& kept) { return kept.item.value == id; });
    if (value.data) continue;
    Case real = base;
    for (const Tensor* data : data_of_each_run(real, id))
      record.replaced_inputs.emplace_back(label(base.graph, id), *data);
  }
}

}  // namespace

std::expected<Anonymization, Lost> anonymize(Search& search, OpaquePolicy opaque) {
  constexpr int kRechecks = 2;
  search.set_stage("anonymising");
  const Case base = search.best();
  DataPolicy policy = {.seed = search.recorder().seed, .opaque = opaque};
  const auto variant =
      search.first_accepted(kVariants.size(), [&](size_t i) { return make_anonymous(base, policy, i).candidate; });
  if (variant) return make_anonymous(base, policy, *variant).record;
  if (search.failure_rate() == 1 && search.count_failures(base, kRechecks) < kRechecks) {
    return std::unexpected(Lost::kByItself);
  }

  const auto items = private_items(base.graph, make_anonymous(base, policy, 0).record.ledger);
  const auto sparing = [&](const std::vector<Key>& keys) {
    policy.spared = {keys.begin(), keys.end()};
    return make_anonymous(base, policy, 0);
  };
  std::vector<Key> needed(items.size());
  std::ranges::transform(items, needed.begin(), &std::pair<ItemKey, std::string>::first);
  if (!search.accepts(sparing(needed).candidate)) return std::unexpected(Lost::kWithTheNames);
  search.set_stage("finding the original data that it needs");
  needed = sweep(search, needed, [&](std::span<const Key> /*removed*/, const std::vector<Key>& rest) {
    return sparing(rest).candidate;
  });
  Anonymization record = sparing(needed).record;
  list_numbers(search, base, policy.spared, record);
  for (const auto& [key, description] : items) {
    if (policy.spared.contains(key)) record.needed.push_back(description);
  }
  return record;
}

}  // namespace biopsy::moves
