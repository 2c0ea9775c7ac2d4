#include "explain/cure.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "base/bisect.h"
#include "base/hash.h"
#include "base/text.h"

namespace biopsy {
namespace {

using Kind = Failure::Kind;

/// All the `candidates` together cure. The last name of the shortest run of them that does is needed, and so on.
/// Nothing if it takes more than `most`.
std::optional<Names> needed_among(Names candidates, size_t most, const std::function<bool(const Names&)>& cures) {
  Names needed;
  const auto cures_with_first = [&](size_t count) {
    Names tried = needed;
    tried.append_range(candidates | std::views::take(count));
    return cures(tried);
  };
  do {
    if (needed.size() == most) return std::nullopt;
    const size_t count = bisect(0, candidates.size(), cures_with_first);
    needed.push_back(candidates[count - 1]);
    candidates.resize(count - 1);
  } while (!candidates.empty() && !cures(needed));
  std::ranges::reverse(needed);
  return needed;
}

std::string as_text(const Properties& keys) {
  Names pairs;
  for (const auto& [key, value] : keys) pairs.push_back(key + "=" + value);
  return fmt::format("{}", fmt::join(pairs, ","));
}

class CureSearch {
 public:
  CureSearch(Search& search, const Patient& patient, const std::optional<Patient>& original)
      : search_(search), patient_(patient), original_(original) {}

  std::optional<Cause> by_optimizers(const Variations& variations) {
    if (variations.optimizers.empty()) return std::nullopt;
    search_.set_stage("switching optimisers off");
    std::vector<Names> sets = smallest_cures(variations.optimizers, [&](const Names& names) {
      return cures(patient_, without_optimizers(runner(), names));
    });
    if (sets.empty()) return std::nullopt;
    Cause cause = {.kind = Cause::Kind::kOptimizer};
    if (original_) {
      // A small model may need an optimiser only to prepare the ground, and the original not.
      std::vector<Names> general = sets;
      std::erase_if(general, [&](const Names& names) { return !cures_original(without_optimizers(runner(), names)); });
      cause.cures_original = !general.empty();
      if (!general.empty()) sets = std::move(general);
    }
    cause.optimizers = sets.front();
    last_cure_ = without_optimizers(runner(), cause.optimizers);
    cause.alternatives = {sets.begin() + 1, sets.end()};
    cause.keys = fmt::format("disable={}", fmt::join(cause.optimizers, "+"));
    cause.workaround = replace_all(variations.disabling, "{}", fmt::format("{}", cause.optimizers));
    return cause;
  }

  std::optional<Cause> by_settings(const Variations& variations) {
    search_.set_stage("trying other settings");
    for (const Variations::Setting& setting : variations.settings) {
      const RunnerSpec changed = with_keys(runner(), setting.keys);
      if (!cures(patient_, changed)) continue;
      last_cure_ = changed;
      Cause cause = {.kind = Cause::Kind::kSetting, .keys = as_text(setting.keys), .workaround = setting.workaround};
      if (original_) cause.cures_original = cures_original(changed);
      return cause;
    }
    return std::nullopt;
  }

  /// A stage that fails in another way says nothing about this failure, and is passed over.
  void add_stage(const Variations& variations, Cause& cause) {
    for (const Variations::Stage& stage : variations.stages) {
      search_.set_stage("trying earlier stages");
      const bool is_last = &stage == &variations.stages.back();
      const RunnerSpec stopping = with_keys(runner(), stage.keys);
      if (!is_last && cures(patient_, stopping)) {
        cause.passing_stages.push_back(stage.name);
      } else if (is_last || search_.settle(patient_.subject.on(stopping), patient_.target).is_same()) {
        cause.stage = stage.name;
        return;
      }
    }
  }

  bool meets_another_failure(const Variations& variations) {
    if (variations.optimizers.empty()) return false;
    const Case plain = patient_.subject.on(without_optimizers(runner(), variations.optimizers));
    return search_.settle(plain, for_cure(patient_.target)).verdict == Verdict::kDifferent;
  }

  /// Other numbers on each run mean a race, however often it has failed so far.
  bool has_varying_results() {
    if (!patient_.target.seeks(Kind::kMismatch)) return false;
    const Judgement first = search_.check(patient_.subject, patient_.target, 0);
    const Judgement second = search_.check(patient_.subject, patient_.target, 1);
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
      if (search_.check(patient_.subject.on(*last_cure_), for_cure(patient_.target), repeat).is_same()) return true;
    }
    return false;
  }

  void expect_flakiness() {
    search_.set_stage("measuring how often it fails");
    int failures = 0;
    for (int run = 0; run < Search::kRunsForRate; ++run) {
      if (search_.check(patient_.subject, patient_.target, hash_text("rate", run)).is_same()) ++failures;
    }
    search_.expect_failure_rate((failures + 1.0) / (Search::kRunsForRate + 2));  // Laplace's rule, which stays below 1.
  }

 private:
  const RunnerSpec& runner() const { return patient_.subject.runner; }

  bool cures(const Patient& patient, const RunnerSpec& changed) {
    const Case subject = patient.subject.on(changed);
    const auto passes = [&](uint64_t conditions) {
      return search_.settle(subject, for_cure(patient.target), conditions).verdict == Verdict::kPass;
    };
    if (search_.failure_rate() >= 1) return passes(0);
    // A race comes and goes with the machine's load, so passes count only while the unchanged runner still fails.
    constexpr uint64_t kRounds = 3;
    for (uint64_t round = 0; round < kRounds; ++round) {
      const uint64_t conditions = hash_text(changed.to_string(), round);
      if (!passes(conditions) || !search_.settle(patient.subject, patient.target, conditions).is_same()) return false;
    }
    return true;
  }

  bool cures_original(const RunnerSpec& changed) {
    search_.set_stage("trying the workaround on the original");
    if (cures(*original_, changed)) return true;
    if (!original_->target.is_rough) return false;
    // A network that amplifies rounding fails a rough check with no bug left.
    Patient exact = *original_;
    exact.target.is_rough = false;
    exact.target.trusts_recording = false;
    return cures(exact, changed);
  }

  Search& search_;
  const Patient& patient_;
  const std::optional<Patient>& original_;
  std::optional<RunnerSpec> last_cure_;
};

Cause find_cure(CureSearch& cure, const Patient& patient, const Variations& variations, bool is_reduced) {
  if (variations.optimizers.empty() && variations.settings.empty() && variations.stages.empty()) return {};
  if (auto cause = cure.by_optimizers(variations)) return *cause;
  if (auto cause = cure.by_settings(variations)) return *cause;
  // A reduced model has no room for two bugs.
  if (!is_reduced && cure.meets_another_failure(variations)) return {.kind = Cause::Kind::kSeveral};
  const bool reference_does_better = patient.target.reference && !patient.target.seeks(Kind::kNonFinite);
  return {.kind = reference_does_better ? Cause::Kind::kKernel : Cause::Kind::kKernelOrModel};
}

}  // namespace

Criterion for_cure(Criterion target) {
  // Where the reference gives NaN too, a cure has to differ from it.
  if (!target.seeks(Kind::kNonFinite)) target.kinds.insert(Kind::kMismatch);
  target.margin = 1;
  target.is_loading_enough = target.has_unfit_inputs;
  return target;
}

std::vector<Names> smallest_cures(Names names, const std::function<bool(const Names&)>& cures) {
  constexpr size_t kMostSets = 3;  // Each costs about nine checks.
  std::vector<Names> sets;
  while (sets.size() < kMostSets && !names.empty() && cures(names)) {
    const std::optional<Names> needed = needed_among(names, sets.empty() ? SIZE_MAX : sets[0].size(), cures);
    if (!needed) break;
    std::erase_if(names, [&](const std::string& name) { return std::ranges::contains(*needed, name); });
    std::erase_if(sets, [&](const Names& earlier) { return earlier.size() > needed->size(); });
    sets.push_back(*needed);
  }
  return sets;
}

Cause find_cause(Search& search, const Patient& patient, const Variations& variations,
                 const std::optional<Patient>& original) {
  CureSearch cure(search, patient, original);
  if (search.failure_rate() >= 1 && cure.has_varying_results()) cure.expect_flakiness();
  Cause cause = find_cure(cure, patient, variations, original.has_value());
  if (search.failure_rate() >= 1 && cure.was_luck()) {
    cure.expect_flakiness();
    cause = find_cure(cure, patient, variations, original.has_value());
  }
  cure.add_stage(variations, cause);
  return cause;
}

}  // namespace biopsy
