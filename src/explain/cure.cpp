#include "explain/cure.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <set>

#include "base/hash.h"
#include "base/text.h"
#include "graph/validity.h"
#include "oracle/cost_ratio.h"
#include "oracle/outputs.h"
#include "search/minimize.h"

namespace biopsy {
namespace {

using Kind = Failure::Kind;

class CureSearch {
 public:
  CureSearch(Search& search, const Question& target, const std::optional<Question>& original,
             std::optional<size_t> step)
      : search_(search), target_(target), original_(original), step_(step) {}

  std::optional<Cause> by_optimizers(const Variations& variations) {
    if (variations.optimizers.empty()) return std::nullopt;
    search_.set_stage("switching optimisers off");
    std::vector<Names> sets =
        smallest_cures(variations.optimizers, [&](const Names& names) { return cures(target_, without(names)); });
    if (sets.empty()) return std::nullopt;
    Cause cause = {.kind = Cause::Kind::kOptimizer};
    if (original_) {
      // A small model may need an optimiser only to prepare the ground, and the original not.
      std::vector<Names> general = sets;
      std::erase_if(general, [&](const Names& names) { return !cures_original(without(names)); });
      cause.cures_original = !general.empty();
      if (!general.empty()) sets = std::move(general);
    }
    cause.optimizers = sets.front();
    last_cure_ = without(cause.optimizers);
    cause.alternatives = {sets.begin() + 1, sets.end()};
    const Variations::Setting setting = setting_for_names("disable", variations.disabling, cause.optimizers);
    cause.keys = as_text(setting.keys);
    cause.workaround = setting.workaround;
    return cause;
  }

  std::optional<Cause> by_settings(const Variations& variations, bool may_leave_device) {
    search_.set_stage("trying other settings");
    for (const Variations::Setting& setting : variations.settings) {
      if (setting.leaves_device == may_leave_device && cures(target_, with(setting.keys))) {
        return cause_from(setting);
      }
    }
    return std::nullopt;
  }

  std::optional<Cause> by_moving_operators(const Variations& variations) {
    if (variations.moving.empty()) return std::nullopt;
    search_.set_stage("moving operators to the CPU");
    const Graph& graph = target_.subject.graph;
    std::set<std::string> operators;
    for (const Node& node : graph.nodes) {
      if (!graph.is_constant(node)) operators.insert(node.op);
    }
    const auto moving = [&](const Names& names) { return setting_for_names("cpu_ops", variations.moving, names); };
    const std::vector<Names> sets = smallest_cures({operators.begin(), operators.end()}, [&](const Names& names) {
      return cures(target_, with(moving(names).keys));
    });
    return sets.empty() ? std::nullopt : std::optional(cause_from(moving(sets[0])));
  }

  /// A stage that fails in another way says nothing about this failure, and is passed over.
  void add_stage(const Variations& variations, Cause& cause) {
    for (const Variations::Stage& stage : variations.stages) {
      search_.set_stage("trying earlier stages");
      const bool is_last = &stage == &variations.stages.back();
      const Side stopping = with(stage.keys);
      if (!is_last && cures(target_, stopping)) {
        cause.passing_stages.push_back(stage.name);
      } else if (is_last || search_.settle(target_.on(stopping)).is_same()) {
        cause.stage = stage.name;
        return;
      }
    }
  }

  bool meets_another_failure(const Variations& variations) {
    if (variations.optimizers.empty()) return false;
    const Question plain = target_.on(without(variations.optimizers));
    return search_.settle(for_cure(plain)).verdict == Verdict::kDifferent;
  }

  /// Other numbers on each run mean a race, however often it has failed so far.
  bool has_varying_results() {
    if (!target_.seeks(Kind::kMismatch)) return false;
    const Judgement first = search_.ask(target_, 0);
    const Judgement second = search_.ask(target_, 1);
    // The journal stores infinity as the largest number.
    const auto error = [](const Judgement& seen) {
      return std::min(seen.tolerance_used, std::numeric_limits<double>::max());
    };
    return !second.is_same() || error(first) != error(second);
  }

  /// A failure that only nearly always shows is cured now and then by whatever was being tried.
  bool was_luck() {
    constexpr uint64_t kRepeats = 2;
    if (!last_cure_) return false;
    for (uint64_t repeat = 1; repeat <= kRepeats; ++repeat) {
      if (search_.ask(for_cure(target_.on(*last_cure_)), repeat).is_same()) return true;
    }
    return false;
  }

  void expect_flakiness() {
    if (seeks_cost(target_)) {
      repeats_ = 3;
      return;
    }
    search_.set_stage("measuring how often it fails");
    constexpr double kRuns = Search::kRunsForRate;
    // Laplace's rule, which stays below 1.
    search_.expect_failure_rate((search_.measure_failure_rate(target_) * kRuns + 1) / (kRuns + 2));
  }

 private:
  const Side& side() const { return target_.subject.runner; }
  Side with(const Properties& keys) const { return side().with_part(step_, with_keys(side().part(step_), keys)); }
  Side without(const Names& names) const {
    return side().with_part(step_, without_optimizers(side().part(step_), names));
  }

  Cause cause_from(const Variations::Setting& setting) {
    last_cure_ = with(setting.keys);
    Cause cause = {.kind = Cause::Kind::kSetting, .keys = as_text(setting.keys), .workaround = setting.workaround};
    if (original_) cause.cures_original = cures_original(*last_cure_);
    return cause;
  }

  bool cures(const Question& target, const Side& changed) {
    const Question cured = for_cure(target.on(changed));
    const auto passes = [&](uint64_t repeat) {
      const Judgement seen = search_.settle(cured, repeat);
      // It has run this very model, so that is no sign that the change is no cure.
      if (seen.verdict == Verdict::kInvalid && seen.reference_failure) search_.lose_failure(seen.remark);
      return seen.verdict == Verdict::kPass;
    };
    if (search_.failure_rate() >= 1) return std::ranges::all_of(std::views::iota(uint64_t{0}, repeats_), passes);
    // A race comes and goes with the machine's load, so passes count only while the unchanged runner still fails.
    constexpr uint64_t kRounds = 3;
    for (uint64_t round = 0; round < kRounds; ++round) {
      const uint64_t repeat = hash_text(changed.to_string(), round);
      if (!passes(repeat) || !search_.settle(target, repeat).is_same()) return false;
    }
    return true;
  }

  bool cures_original(const Side& changed) {
    search_.set_stage("trying the workaround on the original");
    if (cures(*original_, changed)) return true;
    if (closeness_of(*original_).rounding != Closeness::Rounding::kGuessed) return false;
    // A network that amplifies rounding is past a guessed tolerance with no bug left.
    Question exact = *original_;
    exact.reference()->closeness.rounding = Closeness::Rounding::kMeasured;
    return cures(exact, changed);
  }

  Search& search_;
  const Question& target_;
  const std::optional<Question>& original_;
  std::optional<size_t> step_;
  std::optional<Side> last_cure_;
  uint64_t repeats_ = 1;  // Of a pass, where a cost lies close to its ratio.
};

Cause find_cure(CureSearch& cure, const Question& target, const Variations& variations, bool is_reduced) {
  if (variations.optimizers.empty() && variations.settings.empty() && variations.stages.empty() &&
      variations.moving.empty())
    return {};
  if (auto cause = cure.by_optimizers(variations)) return *cause;
  if (auto cause = cure.by_settings(variations, /*may_leave_device=*/false)) return *cause;
  if (auto cause = cure.by_moving_operators(variations)) return *cause;
  if (auto cause = cure.by_settings(variations, /*may_leave_device=*/true)) return *cause;
  // A reduced model has no room for two bugs.
  if (!is_reduced && cure.meets_another_failure(variations)) return {.kind = Cause::Kind::kSeveral};
  const bool reference_does_better = target.other_side() != nullptr && !target.seeks(Kind::kNonFinite);
  return {.kind = reference_does_better ? Cause::Kind::kKernel : Cause::Kind::kKernelOrModel};
}

}  // namespace

Question for_cure(Question target) {
  // Where the reference gives NaN too, a cure has to differ from it.
  if (!target.seeks(Kind::kNonFinite)) target.sought.kinds.insert(Kind::kMismatch);
  target.sought.margin = 1;
  return at_asked_ratio(std::move(target));
}

std::vector<Names> smallest_cures(Names names, const std::function<bool(const Names&)>& cures) {
  constexpr size_t kMostSets = 3;  // Each costs about nine checks.
  std::vector<Names> sets;
  while (sets.size() < kMostSets && !names.empty() && cures(names)) {
    const std::optional<Names> needed = minimize(names, cures, sets.empty() ? SIZE_MAX : sets[0].size());
    if (!needed) break;
    std::erase_if(names, [&](const std::string& name) { return std::ranges::contains(*needed, name); });
    std::erase_if(sets, [&](const Names& earlier) { return earlier.size() > needed->size(); });
    sets.push_back(*needed);
  }
  return sets;
}

Cause find_cause(Search& search, const Question& target, const Variations& variations,
                 const std::optional<Question>& original) {
  const auto defect = defect_behind_failure(target.subject.graph, [&](Graph valid) {
    return search.settle(target.about(target.subject.with(std::move(valid)))).is_same();
  });
  if (defect) return {.kind = Cause::Kind::kInvalidModel, .defect = describe(defect->kind)};
  CureSearch cure(search, target, original, variations.step);
  if (search.failure_rate() >= 1 && cure.has_varying_results()) cure.expect_flakiness();
  Cause cause = find_cure(cure, target, variations, original.has_value());
  if (search.failure_rate() >= 1 && cure.was_luck()) {
    cure.expect_flakiness();
    cause = find_cure(cure, target, variations, original.has_value());
  }
  cure.add_stage(variations, cause);
  if (!variations.step) return cause;
  cause.step = variations.step;
  cause.converter = target.subject.runner.part(variations.step).shareable();
  if (cause.keys.empty() && cause.kind != Cause::Kind::kSeveral) cause.kind = Cause::Kind::kConverter;
  return cause;
}

}  // namespace biopsy
