#include "reduce/anonymize.h"

#include <algorithm>

#include "graph/print.h"
#include "reduce/anonymous_case.h"
#include "reduce/moves.h"

namespace biopsy::moves {
namespace {

/// Each thing that was replaced, with its description in the original's terms.
std::vector<std::pair<ItemKey, std::string>> private_items(const Graph& graph, const Ledger& ledger) {
  std::vector<std::pair<ItemKey, std::string>> items;
  std::unordered_set<ItemKey> seen;
  const auto add = [&](const std::vector<Ledger::Item>& list, std::string_view prefix) {
    for (const Ledger::Item& item : list) {
      const ItemKey key = item_key(graph, item);
      if (seen.insert(key).second)
        items.emplace_back(key, std::string(item.value != kNone ? prefix : "") + describe(graph, item));
    }
  };
  add(ledger.replaced, "the weight ");
  add(ledger.moved, "");
  add(ledger.inputs, "the real data of the value ");
  add(ledger.rescaled, "the quantisation of ");
  return items;
}

/// Turns the spared tensors and forests of the best case into shareable numbers where it can, and strikes those from
/// the record.
void list_numbers(Search& search, const Case& base, std::unordered_set<ItemKey>& spared, Anonymization& record) {
  std::vector<Key> listable;
  for (ValueId id = 0; id < std::ssize(base.graph.values); ++id) {
    const Value& value = base.graph.values[id];
    if (spared.contains(item_key(value)) && can_be_listed(value, data_of(base, id))) listable.push_back(value.key);
  }
  std::vector<Key> forests;
  for (const Node& node : base.graph.nodes) {
    if (spared.contains(linked_key(node)) && !base.graph.format->linked_parts(node).empty())
      forests.push_back(node.key);
  }
  if (listable.size() + forests.size() < spared.size()) return;
  record.derived = make_numbers_shareable(search, listable, forests);
  for (const Node& node : base.graph.nodes) {
    if (!record.derived.forests.contains(node.key)) continue;
    spared.erase(linked_key(node));
    std::erase_if(record.ledger.kept,
                  [&](const Ledger::Kept& kept) { return item_key(base.graph, kept.item) == linked_key(node); });
  }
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

/// Tries new data that keeps more and more of the old: nothing, then coarse traits, then some of it as it is.
class Anonymizer {
 public:
  Anonymizer(Search& search, OpaquePolicy opaque)
      : search_(search),
        real_(with_own_keys(search.best())),
        policy_{.seed = search.recorder().seed, .opaque = opaque} {}

  std::expected<Anonymization, Lost> run() && {
    constexpr int kRechecks = 2;
    search_.set_stage("anonymising");
    if (some_variant_fails()) return record();
    if (search_.failure_rate() == 1 &&
        search_.measure_failure_rate(search_.target().about(search_.best()), kRechecks) < 1)
      return std::unexpected(Lost::kByItself);

    search_.set_stage("finding the traits of the data that it needs");
    policy_.traits = {kAllTraits.begin(), kAllTraits.end()};
    if (some_variant_fails()) {
      give_up_traits();
      return record();
    }
    return spare_original_data();
  }

 private:
  std::optional<Case> candidate(const DataPolicy& policy, size_t variant) const {
    return with_own_shapes(make_anonymous(real_, policy, variant), real_, search_.recorder());
  }

  Anonymization record() const {
    AnonymousCase anonymous = make_anonymous(real_, policy_, variant_);
    return {.ledger = std::move(anonymous.ledger),
            .names = std::move(anonymous.names),
            .policy = policy_,
            .variant = variant_,
            .replaced_inputs = std::move(anonymous.replaced_inputs)};
  }

  bool some_variant_fails() {
    const auto accepted = search_.first_accepted(kVariants, [&](size_t i) { return candidate(policy_, i); });
    variant_ = accepted.value_or(0);
    return accepted.has_value();
  }

  /// Keeps as few of `keys` as the failure allows. `apply` enters those that stay in a policy.
  template <typename Apply>
  void keep_fewest(const std::vector<Key>& keys, const Apply& apply) {
    const auto keeping = [&](std::span<const Key> /*removed*/, const std::vector<Key>& rest) {
      DataPolicy policy = policy_;
      apply(policy, rest);
      return candidate(policy, variant_);
    };
    apply(policy_, sweep(search_, keys, keeping));
  }

  void give_up_traits() {
    std::vector<Key> keys;
    for (const Trait trait : policy_.traits) keys.push_back(std::to_underlying(trait));
    keep_fewest(keys, [](DataPolicy& policy, const std::vector<Key>& rest) {
      policy.traits.clear();
      for (const Key key : rest) policy.traits.insert(static_cast<Trait>(key));
    });
  }

  std::expected<Anonymization, Lost> spare_original_data() {
    const auto items = private_items(real_.graph, make_anonymous(real_, {.opaque = policy_.opaque}, 0).ledger);
    std::vector<Key> keys(items.size());
    std::ranges::transform(items, keys.begin(), &std::pair<ItemKey, std::string>::first);
    const auto spare = [](DataPolicy& policy, const std::vector<Key>& rest) {
      policy.spared = {rest.begin(), rest.end()};
    };
    spare(policy_, keys);
    if (!search_.accepts(candidate(policy_, variant_))) return std::unexpected(Lost::kWithTheNames);
    search_.set_stage("finding the original data that it needs");
    keep_fewest(keys, spare);
    give_up_traits();

    Anonymization result = record();
    const Graph uncropped = search_.best().graph;
    list_numbers(search_, real_, policy_.spared, result);
    result.shows_earlier_sizes =
        !std::ranges::equal(uncropped.values, search_.best().graph.values, {}, &Value::type, &Value::type);
    for (const auto& [key, description] : items) {
      if (policy_.spared.contains(key)) result.needed.push_back(description);
    }
    return result;
  }

  Search& search_;
  const Case real_;
  DataPolicy policy_;
  size_t variant_ = 0;
};

}  // namespace

std::expected<Anonymization, Lost> anonymize(Search& search, OpaquePolicy opaque) {
  return Anonymizer(search, opaque).run();
}

bool redraw_shrunk_data(Search& search, const Anonymization& record) {
  constexpr size_t kTries = 3;
  search.set_stage("drawing the data for its new sizes");
  const Case shrunk = search.best();
  const auto redrawn = [&](size_t i) {
    DataPolicy policy = record.policy;
    policy.seed = combine(policy.seed, i);
    return with_own_shapes(with_other_numbers(shrunk, record.ledger, policy, record.variant), shrunk,
                           search.recorder());
  };
  return search.first_accepted(kTries, redrawn).has_value();
}

}  // namespace biopsy::moves
