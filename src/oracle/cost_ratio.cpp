#include "oracle/cost_ratio.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "exec/costs.h"

namespace biopsy {
namespace {

struct Rounds {
  std::vector<Costs> runner;
  std::vector<Costs> reference;
};

/// Nothing while it is open.
std::optional<bool> is_past_ratio(const Rounds& rounds, Failure::Kind kind, double ratio, const CostRatio& oracle) {
  constexpr int kLeadToFail = 3;
  constexpr int kLeadToPass = 2;
  constexpr size_t kMostRounds = 11;
  constexpr double kLong = 10;
  const double least = oracle.least_scale * terms_of(kind).least;
  int lead = 0;
  for (size_t round = 0; round < rounds.runner.size(); ++round) {
    const CostComparison cost = compare_cost(kind, rounds.runner[round], rounds.reference[round]);
    const double excess = cost.runner - cost.reference;
    if (oracle.is_hasty && round == 0 && (cost.ratio() < std::sqrt(ratio) || 2 * excess < least)) return false;
    lead += cost.ratio() >= ratio && excess >= least ? 1 : -1;
    // Such rounds take long, and no busy moment explains two of them.
    if (round == 1 && lead == 2 && cost.ratio() >= 2 * ratio && excess >= kLong * terms_of(kind).plain) return true;
    if (lead == kLeadToFail || lead == -kLeadToPass) return lead > 0;
  }
  return rounds.runner.size() < kMostRounds ? std::nullopt : std::optional(lead > 0);
}

}  // namespace

CostRatios cost_ratios(std::optional<double> run, std::optional<double> load, std::optional<double> memory) {
  const std::array given = {run, load, memory};
  CostRatios ratios;
  for (const auto& [kind, ratio] : std::views::zip(kCostKinds, given)) {
    if (!ratio) continue;
    if (!(*ratio >= 1) || std::isinf(*ratio)) fail("{} takes a ratio of 1 or more, such as 2.", terms_of(kind).flag);
    ratios[kind] = *ratio;
  }
  return ratios;
}

CostRatio cost_oracle(const Side* baseline, CostRatios ratios) {
  const std::string_view flag = terms_of(ratios.begin()->first).flag;
  if (baseline == nullptr) fail("{} needs something to compare with. Name it with --reference.", flag);
  if (baseline->may_abstain()) fail("{} is not meant to be fast, so it is no measure for {}.", baseline->name, flag);
  return {*baseline, std::move(ratios)};
}

bool seeks_cost(const Question& question) {
  const auto* oracle = std::get_if<CostRatio>(&question.oracle);
  if (oracle == nullptr || question.timeout.early_stop) return false;
  return std::ranges::any_of(oracle->ratios, [&](const auto& entry) { return question.seeks(entry.first); });
}

std::optional<Need> read_costs(const Question& question, const Evidence& evidence, Judgement& result) {
  const auto& oracle = std::get<CostRatio>(question.oracle);
  Rounds rounds = {{result.costs}, {result.reference_costs}};
  for (const auto& [runner, reference] : evidence.timings) {
    if (runner.failure || reference.failure) {
      result.verdict = Verdict::kUnknown;
      result.remark = fmt::format("while it was timed, the {} {}", runner.failure ? "runner" : "reference",
                                  describe(runner.failure ? *runner.failure : *reference.failure));
      return std::nullopt;
    }
    rounds.runner.push_back(costs_of(runner));
    rounds.reference.push_back(costs_of(reference));
  }
  result.costs = median_of(rounds.runner);
  result.reference_costs = median_of(rounds.reference);
  for (const auto& [kind, ratio] : oracle.ratios) {
    if (!question.seeks(kind)) continue;
    const std::optional<bool> is_past = is_past_ratio(rounds, kind, ratio * question.sought.margin, oracle);
    if (!is_past) return Need::kTimings;
    const std::string figures = describe(compare_cost(kind, result.costs, result.reference_costs));
    result.remark += (result.remark.empty() ? "it " : "; it ") + figures;
    if (!*is_past) continue;
    result.failure = {.kind = kind};
    result.signature = to_string(kind);
    result.details.push_back(fmt::format("It {}. Expected: under {:g} times.", figures, ratio));
    break;
  }
  return std::nullopt;
}

CostComparison cost_in(const Judgement& seen) {
  return compare_cost(seen.failure->kind, seen.costs, seen.reference_costs);
}

void keep_cost_plain(Question& question, const Judgement& seen) {
  constexpr double kLargestMargin = 2;
  constexpr double kLargestScale = 3;  // A higher floor would keep nodes that only add a little.
  auto& oracle = std::get<CostRatio>(question.oracle);
  const CostComparison cost = cost_in(seen);
  // Half way to what was seen, so that the case which showed it has as much to spare as the one that is shipped.
  question.sought.margin = std::clamp(std::sqrt(cost.ratio() / oracle.ratios.at(cost.kind)), 1.0, kLargestMargin);
  const double excess = std::max(cost.runner - cost.reference, 0.0);
  oracle.least_scale = std::clamp(std::sqrt(excess / terms_of(cost.kind).least), 1.0, kLargestScale);
  oracle.is_hasty = true;
}

Question for_smaller_sizes(Question question) {
  if (!seeks_cost(question)) return question;
  const CostTerms& terms = terms_of(*question.sought.kinds.begin());
  std::get<CostRatio>(question.oracle).least_scale = terms.plain / terms.least;
  return question;
}

Question at_asked_ratio(Question question) {
  if (auto* oracle = std::get_if<CostRatio>(&question.oracle)) {
    *oracle = {oracle->baseline, oracle->ratios};
    question.sought.margin = 1;
  }
  return question;
}

Cutoff cutoff_for(const Question& question, const Costs& of_reference) {
  constexpr double kTimesAsLong = 20;
  constexpr double kTimesAsLarge = 10;
  constexpr double kWeightBytesPerSecond = 1e8;
  constexpr double kCopiesOfWeights = 4;
  if (!question.timeout.early_stop) return {};
  const auto& [least, of_others, scale] = *question.timeout.early_stop;
  const auto weights = static_cast<double>(question.subject.graph.constant_bytes());
  if (least.bytes > 0) {
    return {.bytes =
                scale * std::max({least.bytes, kCopiesOfWeights * weights, kTimesAsLarge * of_reference.peak_bytes})};
  }
  const double taken = least.phase == "run" ? of_reference.run_seconds : of_reference.load_seconds;
  return {least.phase, scale * std::max({least.seconds, weights / kWeightBytesPerSecond, kTimesAsLong * taken})};
}

}  // namespace biopsy
