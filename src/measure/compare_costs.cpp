#include "measure/compare_costs.h"

#include <algorithm>
#include <cmath>

#include "exec/costs.h"
#include "find/costly.h"
#include "measure/timing.h"
#include "oracle/cost_ratio.h"

namespace biopsy {
namespace {

using Standing = CompareReport::Verdict;

void hold_to_ratios(Checker& checker, const Question& whole, std::vector<ProfiledKernel> kernels,
                    CompareReport& report) {
  const Answer answer = find_cost(checker, whole, checker.ask(whole), std::move(kernels));
  if (const auto* unknown = std::get_if<Unknown>(&answer)) {
    report.verdict = Standing::kUndecided;
    report.statement = unknown->reason;
  } else if (const auto* fails = std::get_if<Fails>(&answer)) {
    report.verdict = Standing::kTooCostly;
    report.failure = fails->judgement.failure;
    report.statement = fmt::format("The outputs agree, but {} {}.", fails->nodes.empty() ? "the runner" : "one kernel",
                                   describe(cost_in(fails->judgement)));
  }
}

/// By the cost that has changed most in the whole.
std::vector<KernelCosts> by_change(const std::vector<ProfiledKernel>& kernels,
                                   const std::vector<CostComparison>& costs) {
  const auto change = [](const CostComparison& cost) { return cost.differs() ? std::abs(std::log(cost.ratio())) : 0; };
  const Failure::Kind kind = std::ranges::max(costs, {}, change).kind;
  auto rows = kernels | std::views::transform(&ProfiledKernel::costs) | std::ranges::to<std::vector>();
  std::ranges::stable_sort(rows, std::greater(), [&](const KernelCosts& row) { return std::abs(row.excess(kind)); });
  return rows;
}

}  // namespace

void compare_costs(Checker& checker, const Question& whole, const Judgement& seen, const CompareOptions& options,
                   CompareReport& report) {
  constexpr double kWorthMoreRounds = 1.5;
  if (seen.costs.run_seconds == 0 || seen.reference_costs.run_seconds == 0) return;
  for (const Failure::Kind kind : kCostKinds)
    report.costs.push_back(compare_cost(kind, seen.costs, seen.reference_costs));
  if (!options.other.empty()) return;

  const Side& reference = *whole.other_side();
  const CostRatios ratios = cost_ratios(options);
  const bool agrees = report.verdict == Standing::kAgree;
  if (const auto high = agrees && ratios.empty() ? notice_cost(checker, whole, seen) : std::nullopt) {
    const FailureOptions sides = {
        .runner = options.runner, .reference = options.reference, .via = options.via, .converters = options.converters};
    report.cost_hint = hint_at(*high, options.model, sides, options.inputs);
  }
  const bool is_of_releases = reference.name == whole.subject.runner.name && report.runtime != report.reference_runtime;
  if (ratios.empty() && !is_of_releases && !report.cost_hint) return;

  checker.set_stage("measuring time and memory");
  const Timings timings =
      time_in_turns(checker.executor(), whole.subject, reference, kWholeModel, whole.timeout.seconds);
  if (!timings.costs.empty()) report.costs = timings.costs;
  Question question = {whole.subject, CostRatio{reference, ratios}, {}, whole.timeout};
  if (ratios.empty()) question.oracle = CostRatio{reference, {{Failure::Kind::kSlow, kWorthMoreRounds}}};
  std::vector<ProfiledKernel> kernels = options.locate ? profile(checker, question) : std::vector<ProfiledKernel>{};
  report.kernels = by_change(kernels, report.costs);
  if (agrees && !ratios.empty()) hold_to_ratios(checker, question, std::move(kernels), report);
}

}  // namespace biopsy
