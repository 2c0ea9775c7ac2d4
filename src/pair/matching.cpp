#include "pair/matching.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <unordered_map>

#include "pair/data_matching.h"
#include "pair/probes.h"

namespace biopsy::conversion {
namespace {

/// Results this close are taken to be equally good, as those before and after a small bias are.
constexpr double kTieDb = 1;
/// A fused attention stands for some 40 nodes. Looking further only costs time where the models have parted.
constexpr size_t kReach = 96;
/// Cones that no name speaks for are run ahead only if they are this small, since without names they hold everything.
constexpr size_t kLargestGuess = 12;

struct Candidate {
  ValueId value = kNone;
  bool has_same_sources = false;
  std::vector<NodeId> nodes;
  double sqnr_db = -HUGE_VAL;
  double cosine = 0;
};

class Matcher {
 public:
  explicit Matcher(const Pair& pair)
      : pair_(pair),
        converted_(pair.converted),
        original_(pair.original),
        links_(pair),
        is_passed_(original_.graph().values.size()) {}

  Links run() && {
    link_inputs();
    for (const NodeId node : converted_.flow.topological_order(kMainRegion)) {
      std::ranges::copy_if(converted_.graph().nodes[node].outputs, std::back_inserter(roots_),
                           [&](ValueId id) { return is_matchable(id); });
    }
    pair_outputs();
    pair_names();
    run_ahead();
    for (const ValueId root : roots_) match(root);
    return std::move(links_);
  }

 private:
  struct Result {
    std::vector<Probe::Feed> feeds;
    Tensor tensor;
  };

  bool is_matchable(ValueId id) const {
    if (id == kNone || pair_.families.root(id) != id || !pair_.families.coding(id)) return false;
    return converted_.flow.stage(id) == Stage::kData && converted_.first_tensor(pair_.families.face(id)) != nullptr;
  }

  bool fits(ValueId root, ValueId original) const {
    return is_activation(pair_, original) &&
           original_.first_tensor(original)->shape == converted_.first_tensor(root)->shape;
  }

  void link_inputs() {
    for (const PortLink& input : pair_.ports().inputs) links_.add({input.original, input.converted});
  }

  void pair_outputs() {
    for (const PortLink& output : pair_.ports().outputs) {
      const ValueId root = pair_.families.root(output.converted);
      const ValueId original = output.original;
      if (!std::ranges::contains(roots_, root) || !fits(root, original) || owners_.contains(original)) continue;
      if (outputs_.emplace(root, original).second) owners_[original] = root;
    }
  }

  void pair_names() {
    std::unordered_map<std::string_view, ValueId> by_name;
    for (ValueId id = 0; id < std::ssize(original_.graph().values); ++id) {
      if (is_activation(pair_, id) && !original_.value(id).name.empty()) by_name.emplace(original_.value(id).name, id);
    }
    for (const ValueId root : roots_) {
      for (const ValueId member : pair_.families.members(root)) {
        const auto found = by_name.find(converted_.value(member).name);
        if (found != by_name.end() && fits(root, found->second)) namesakes_[root] = found->second;
      }
    }
  }

  static ValueId find_in(const std::map<ValueId, ValueId>& partners, ValueId root) {
    const auto found = partners.find(root);
    return found != partners.end() ? found->second : kNone;
  }

  /// Runs all cones as they would be if every name were right.
  void run_ahead() {
    Links guessed = links_;
    std::vector<Probe> probes;
    std::vector<ValueId> probed_roots;
    for (const ValueId root : roots_) {
      if (outputs_.contains(root)) {
        guessed.add({outputs_[root], root});
        continue;
      }
      const ValueId namesake = find_in(namesakes_, root);
      if (namesakes_.empty()) continue;
      Probe probe = probe_of(pair_, guessed, {&root, 1});
      if (namesake != kNone) guessed.add({namesake, root});
      if (namesake == kNone && probe.nodes.size() > kLargestGuess) continue;
      probes.push_back(std::move(probe));
      probed_roots.push_back(root);
    }
    const Probed probed = run_probes(pair_, probes, {&original_.model.values, 1});
    for (size_t i = 0; i < probes.size(); ++i) {
      const auto found = probed.results[0].find(converted_.value(probes[i].faces[0]).key);
      if (found != probed.results[0].end()) ahead_[probed_roots[i]] = {probes[i].feeds, found->second.tensor};
    }
    for (const auto& [root, namesake] : namesakes_) {
      if (ahead_.contains(root)) claims_[namesake] = {root, sqnr_of(compare(root, ahead_[root].tensor, namesake))};
    }
  }

  Energies compare(ValueId root, const Tensor& result, ValueId original) const {
    const Coding& coding = *pair_.families.coding(pair_.families.face(root));
    return energies_of(result, coding, *original_.first_tensor(original));
  }

  static double sqnr_of(const Energies& energies) { return std::min(energies.sqnr_db(), kExactDb); }

  bool ran_ahead(ValueId root, const Probe& probe) const {
    return ahead_.contains(root) && ahead_.at(root).feeds == probe.feeds;
  }

  std::optional<Tensor> result_of(ValueId root, const Probe& probe) const {
    if (ran_ahead(root, probe)) return ahead_.at(root).tensor;
    const Probed probed = run_probes(pair_, {&probe, 1}, {&original_.model.values, 1});
    if (probed.results[0].empty()) return std::nullopt;
    return probed.results[0].begin()->second.tensor;
  }

  bool is_free(ValueId original) const {
    return !links_.has_original(original) && !is_passed_[original] && !owners_.contains(original);
  }

  /// The values that the original makes from `source` before the next link, the nearest first.
  std::vector<ValueId> values_behind(ValueId source) const {
    std::vector<ValueId> found = {source};
    std::set<NodeId> seen;
    for (size_t next = 0; next < found.size() && seen.size() < kReach; ++next) {
      for (const NodeId reader : original_.flow.readers(found[next])) {
        if (original_.flow.region_of(reader) != kMainRegion || !seen.insert(reader).second) continue;
        std::ranges::copy_if(original_.graph().nodes[reader].outputs, std::back_inserter(found), [&](ValueId id) {
          return id != kNone && original_.flow.stage(id) == Stage::kData && !links_.has_original(id);
        });
      }
    }
    found.erase(found.begin());
    return found;
  }

  /// The nearest first.
  std::vector<Candidate> candidates_for(ValueId root, const Cone& cone) const {
    std::set<ValueId> sources;
    for (const ValueId entry : cone.border) sources.insert(links_.original_of(pair_.families.root(entry)));
    std::set<ValueId> values;
    if (cone.nodes.size() <= kReach) {
      for (const ValueId source : sources) values.insert_range(values_behind(source));
    }
    if (namesakes_.contains(root)) values.insert(namesakes_.at(root));
    std::vector<Candidate> candidates;
    for (const ValueId value : values) {
      if (!is_free(value) || !fits(root, value)) continue;
      Cone own = original_cone(pair_, links_, {&value, 1}, Follow::kNumbers);
      candidates.push_back({value, std::ranges::equal(own.border, sources), std::move(own.nodes)});
    }
    std::ranges::stable_sort(candidates, {}, [](const Candidate& candidate) { return candidate.nodes.size(); });
    return candidates;
  }

  /// Whether a family further on has the value's name, and is as close to it.
  bool is_claimed(ValueId root, const Candidate& candidate) const {
    const auto claim = claims_.find(candidate.value);
    if (claim == claims_.end()) return false;
    const auto& [claimant, sqnr_db] = claim->second;
    return claimant != root && !visited_.contains(claimant) && sqnr_db >= candidate.sqnr_db - kTieDb;
  }

  static void keep_best(std::vector<Candidate>& candidates) {
    if (candidates.empty()) return;
    const double best = std::ranges::max(candidates, {}, &Candidate::sqnr_db).sqnr_db;
    std::erase_if(candidates, [&](const Candidate& candidate) { return candidate.sqnr_db < best - kTieDb; });
  }

  /// Those between which the data cannot decide.
  std::vector<Candidate> finalists(ValueId root, std::vector<Candidate> candidates) const {
    const ValueId namesake = find_in(namesakes_, root);
    std::vector<Candidate> alike;
    std::ranges::copy_if(candidates, std::back_inserter(alike), [&](const Candidate& candidate) {
      return candidate.sqnr_db >= (candidate.has_same_sources || candidate.value == namesake ? kAlikeDb : kSureDb);
    });
    keep_best(alike);
    if (!alike.empty()) return alike;

    // The layer is ruined. Without a match here, all that follows would be lost.
    std::erase_if(candidates, [](const Candidate& candidate) { return !candidate.has_same_sources; });
    if (std::ranges::contains(candidates, namesake, &Candidate::value)) return candidates;
    std::ranges::copy_if(candidates, std::back_inserter(alike), [](const Candidate& candidate) {
      constexpr double kLeastCosine = 0.5;
      return candidate.cosine >= kLeastCosine && candidate.sqnr_db > -2 * kAlikeDb;
    });
    keep_best(alike);
    if (!alike.empty()) return alike;
    const std::string& op = converted_.graph().nodes[converted_.flow.producer(root)].op;
    std::erase_if(candidates, [&](const Candidate& candidate) {
      return !std::ranges::contains(candidate.nodes, op, [&](NodeId id) { return original_.graph().nodes[id].op; });
    });
    return candidates;
  }

  bool has_same_reader(ValueId root, ValueId original) const {
    std::set<std::string_view> ops;
    for (const NodeId reader : original_.flow.readers(original)) ops.insert(original_.graph().nodes[reader].op);
    return std::ranges::any_of(pair_.families.members(root), [&](ValueId member) {
      return std::ranges::any_of(converted_.flow.readers(member),
                                 [&](NodeId reader) { return ops.contains(converted_.graph().nodes[reader].op); });
    });
  }

  ValueId partner_of(ValueId root) const {
    const ValueId namesake = find_in(namesakes_, root);
    const Probe probe = probe_of(pair_, links_, {&root, 1});
    // Most values have a name that is exactly right, and nothing can beat that.
    if (namesake != kNone && is_free(namesake) && ran_ahead(root, probe)) {
      const auto& [claimant, sqnr_db] = claims_.at(namesake);
      if (claimant == root && sqnr_db >= kExactDb) return namesake;
    }
    std::vector<Candidate> candidates =
        candidates_for(root, converted_cone(pair_, links_, {&root, 1}, Follow::kNumbers));
    if (candidates.empty()) return kNone;
    const std::optional<Tensor> result = result_of(root, probe);
    if (!result) return kNone;
    for (Candidate& candidate : candidates) {
      const Energies energies = compare(root, *result, candidate.value);
      candidate.sqnr_db = sqnr_of(energies);
      candidate.cosine = energies.cosine();
      if (candidate.sqnr_db >= kExactDb && namesake == kNone) break;
    }
    std::erase_if(candidates, [&](const Candidate& candidate) { return is_claimed(root, candidate); });
    candidates = finalists(root, std::move(candidates));
    if (candidates.empty()) return kNone;
    if (std::ranges::contains(candidates, namesake, &Candidate::value)) return namesake;
    const auto read_alike = std::ranges::find_if(
        candidates, [&](const Candidate& candidate) { return has_same_reader(root, candidate.value); });
    return read_alike != candidates.end() ? read_alike->value : candidates.front().value;
  }

  void match(ValueId root) {
    const ValueId original = outputs_.contains(root) ? outputs_[root] : partner_of(root);
    visited_.insert(root);
    ahead_.erase(root);
    if (original == kNone) return;
    // Linking one of these later would put the two models' links in different orders, and a splice could loop.
    for (const NodeId node : original_cone(pair_, links_, {&original, 1}, Follow::kEverything).nodes) {
      if (node == original_.flow.producer(original)) continue;
      for (const ValueId result : original_.graph().nodes[node].outputs) {
        if (result != kNone) is_passed_[result] = true;
      }
    }
    links_.add({original, root, original == find_in(namesakes_, root)});
  }

  const Pair& pair_;
  const Pair::Member& converted_;
  const Pair::Member& original_;
  Links links_;
  std::vector<ValueId> roots_;  // Those that can be matched, in the order of the walk.
  std::set<ValueId> visited_;
  std::vector<bool> is_passed_;
  // From a root to the original's value.
  std::map<ValueId, ValueId> outputs_;
  std::map<ValueId, ValueId> namesakes_;
  // From the original's value to a root.
  std::map<ValueId, ValueId> owners_;                     // Of outputs.
  std::map<ValueId, std::pair<ValueId, double>> claims_;  // By name, with the SQNR.
  std::map<ValueId, Result> ahead_;
};

}  // namespace

bool is_activation(const Pair& pair, ValueId original) {
  const Pair::Member& side = pair.original;
  if (pair.ports().is_foreign()) return side.is_activation(original);
  const Tensor* tensor = side.first_tensor(original);
  const bool is_computed = side.flow.producer(original) != kNone && side.flow.stage(original) == Stage::kData;
  return is_computed && tensor != nullptr && is_float(tensor->dtype) && part_type(tensor->dtype) == tensor->dtype;
}

Links match_values(const Pair& pair) {
  pair.checker.set_stage("matching");
  return pair.ports().is_foreign() ? match_by_data(pair) : Matcher(pair).run();
}

}  // namespace biopsy::conversion
