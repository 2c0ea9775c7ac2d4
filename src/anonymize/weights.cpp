#include "anonymize/weights.h"

#include <algorithm>

#include "anonymize/attributes.h"
#include "anonymize/constants.h"
#include "anonymize/quantization.h"
#include "anonymize/windows.h"
#include "base/error.h"

namespace biopsy {
namespace {

using Reason = Ledger::Reason;

/// A model that was scrambled before must get other numbers, or the audit could not tell them from the old ones.
uint64_t seed_for(const Graph& graph, uint64_t seed) {
  for (const Value& value : graph.values) {
    if (is_numbered_name(value.name)) seed = hash_text(value.name, seed);
  }
  return seed;
}

struct Analysis {
  explicit Analysis(const Graph& graph) : flow(graph), readings(find_readings(flow)) {}
  Dataflow flow;
  GraphReadings readings;
};

}  // namespace

Ledger replace_data(Graph& graph, const DataPolicy& policy, Renamer& renamer) {
  DataPolicy seeded = policy;
  seeded.seed = seed_for(graph, policy.seed);
  Ledger ledger = {.traits = policy.traits};
  std::optional<Analysis> known(std::in_place, graph);
  std::vector<ValueId> bounds;
  if (!policy.keep_weights) {
    // These two change edges. Further on, only data changes.
    bounds = move_windows(graph, known->flow, known->readings, seeded, ledger);
    if (!ledger.moved.empty()) known.emplace(graph);
    if (split_constants(graph, known->flow, known->readings, seeded)) known.emplace(graph);
  }
  const auto& [flow, readings] = *known;
  std::vector<Use> uses(readings.values.size());
  std::ranges::transform(readings.values, uses.begin(), &Readings::data_use);
  std::vector<bool> done = replace_quantization(graph, flow, uses, seeded, ledger);
  for (const ValueId id : bounds) done[id] = true;
  replace_constants(graph, flow, readings, done, seeded, renamer, ledger);
  replace_attributes(graph, flow, readings, seeded, renamer, ledger);
  return ledger;
}

std::optional<Reason> settle(const ConstantPolicy& chosen, const Graph& graph, const Ledger::Item& item,
                             OpaquePolicy policy, Ledger& ledger) {
  if (chosen.kind == ConstantPolicy::Kind::kReplace) return std::nullopt;
  if (chosen.kind != ConstantPolicy::Kind::kAsk) return chosen.reason;
  if (policy == OpaquePolicy::kKeep) return Reason::kOpaque;
  if (policy == OpaquePolicy::kRefuse) {
    const std::string what = describe(graph, item);
    throw OpaqueContent(what + ", which also decides shapes or control flow,",
                        what +
                            " may have been learned, but it also decides shapes or control flow, so new values could "
                            "break the model. Keep it as it is with --opaque keep, or replace it with --opaque drop");
  }
  ledger.dropped.push_back(item);
  return std::nullopt;
}

bool keeps_opaque(const Graph& graph, const Ledger::Item& item, OpaquePolicy policy) {
  if (policy == OpaquePolicy::kRefuse) throw OpaqueContent(describe(graph, item));
  return policy == OpaquePolicy::kKeep;
}

}  // namespace biopsy
