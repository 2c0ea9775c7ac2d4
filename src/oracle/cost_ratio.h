// The judge's part for time and memory: rounds in which the two sides take turns, and limits that follow the reference.
#pragma once

#include "oracle/judge.h"

namespace biopsy {

/// How often the model runs in one round, and for how long.
struct TimedRuns {
  static constexpr int kLeast = 3;
  static constexpr int kMost = 200;
  static constexpr double kSeconds = 0.05;
};

/// The ratios that some options name, by their kind of failure. Throws an `Error` for one that cannot be meant.
CostRatios cost_ratios(std::optional<double> run, std::optional<double> load, std::optional<double> memory);
CostRatios cost_ratios(const auto& options) {
  return cost_ratios(options.slower_than, options.slower_load_than, options.more_memory_than);
}

/// Throws an `Error` if the baseline is no measure of cost. It may be null.
CostRatio cost_oracle(const Side* baseline, CostRatios ratios);

/// Whether the judge would measure: the oracle is a ratio, and no other failure is all that is sought.
bool seeks_cost(const Question& question);

/// The first round is `actual` and `expected`. As a rule it takes a lead of three rounds to fail, and of two to pass.
std::optional<Need> read_costs(const Question& question, const Evidence& evidence, Judgement& result);

/// What a judgement has measured of the cost that it found.
CostComparison cost_in(const Judgement& seen);

/// Makes a search keep enough of what `seen` shows that the ratio still holds on a busy machine.
void keep_cost_plain(Question& question, const Judgement& seen);

/// Smaller tensors are not worth a difference that is hard to see.
Question for_smaller_sizes(Question question);

/// Without those margins.
Question at_asked_ratio(Question question);

/// Where the runner is stopped, given what the reference has taken on the same case.
Cutoff cutoff_for(const Question& question, const Costs& of_reference);

}  // namespace biopsy
