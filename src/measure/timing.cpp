#include "measure/timing.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "exec/converters.h"
#include "exec/costs.h"
#include "graph/cut.h"
#include "graph/statistics.h"

namespace biopsy {
namespace {

/// Per round: the first run, one to warm up, and three that count.
constexpr int kLeastRuns = 5;
constexpr int kMostRuns = 2000;

/// One runner's rounds.
class Rounds {
 public:
  bool has_failed() const { return failure_.has_value(); }

  void add(const Outcome& result) {
    failure_ = result.failure;
    if (failure_) return;
    firsts_.push_back(result.run_seconds.at(0));
    const ptrdiff_t warm_up = 2 + std::ssize(result.run_seconds) / 10;  // The first two runs, and a tenth of all.
    steady_.insert(steady_.end(), result.run_seconds.begin() + warm_up, result.run_seconds.end());
    costs_.push_back(costs_of(result));
    costs_.back().run_seconds = percentile({result.run_seconds.begin() + warm_up, result.run_seconds.end()}, 0.5);
  }

  const std::vector<Costs>& costs() const { return costs_; }
  Costs overall() const {
    Costs all = median_of(costs_);
    all.run_seconds = percentile(steady_, 0.5);
    return all;
  }

  Timing timing() const {
    if (failure_) return {.failure = failure_};
    return {.load_seconds = overall().load_seconds,
            .first_seconds = percentile(firsts_, 0.5),
            .median_seconds = percentile(steady_, 0.5),
            .p10_seconds = percentile(steady_, 0.1),
            .p90_seconds = percentile(steady_, 0.9),
            .runs = steady_.size(),
            .peak_bytes = overall().peak_bytes};
  }

 private:
  std::optional<Failure> failure_;
  std::vector<Costs> costs_;
  std::vector<double> firsts_;
  std::vector<double> steady_;
};

RunLimits timing_limits(const TimingBudget& budget, double timeout_seconds) {
  const double seconds = budget.seconds / budget.rounds;
  return {.timeout_seconds = timeout_seconds + seconds,
          .least_runs = kLeastRuns,
          .most_runs = kMostRuns,
          .most_seconds = seconds};
}

/// By Student's t on the logarithms of the rounds' ratios.
CostComparison with_interval(Failure::Kind kind, const Rounds& runner, const Rounds& reference) {
  constexpr std::array kQuantiles = {636.6, 31.6, 12.92, 8.61};  // For 99.9%, from two rounds on.
  CostComparison cost = compare_cost(kind, runner.overall(), reference.overall());
  std::vector<double> logarithms;
  for (const auto& [own, other] : std::views::zip(runner.costs(), reference.costs()))
    logarithms.push_back(std::log(compare_cost(kind, own, other).ratio()));
  const size_t count = logarithms.size();
  if (count < 2) return cost;
  const Statistics figures = statistics(Tensor::of_numbers(DType::kFloat64, {std::ssize(logarithms)}, logarithms));
  const double reach = kQuantiles[std::min(count - 2, kQuantiles.size() - 1)] * figures.spread / std::sqrt(count - 1);
  cost.interval = {std::min(std::exp(figures.mean - reach), cost.ratio()),
                   std::max(std::exp(figures.mean + reach), cost.ratio())};
  return cost;
}

}  // namespace

Timings time_in_turns(Executor& executor, const Case& subject, const std::optional<Side>& reference,
                      const TimingBudget& budget, double timeout_seconds) {
  const ScratchFolder folder(executor.scratch());
  const CaseFiles files = executor.write(subject, folder.path());
  const auto take_turn = [&](const Side& runner, Rounds& rounds) {
    if (!rounds.has_failed()) rounds.add(executor.run(subject, files, runner, timing_limits(budget, timeout_seconds)));
  };
  Rounds of_runner;
  Rounds of_reference;
  for (int round = 0; round < budget.rounds; ++round) {
    if (reference && round % 2 == 1) take_turn(*reference, of_reference);
    take_turn(subject.runner, of_runner);
    if (reference && round % 2 == 0) take_turn(*reference, of_reference);
  }
  Timings timings = {of_runner.timing(), reference ? std::optional(of_reference.timing()) : std::nullopt};
  if (!timings.ratio()) return timings;
  for (const Failure::Kind kind : kCostKinds) timings.costs.push_back(with_interval(kind, of_runner, of_reference));
  return timings;
}

std::optional<double> Timings::ratio() const {
  if (runner.failure || !reference || reference->failure) return std::nullopt;
  return runner.median_seconds / reference->median_seconds;
}

Stopwatch::Stopwatch(Executor& executor, const BenchOptions& options, const Graph& model)
    : executor_(executor), timeout_seconds_(options.timeout_seconds.value_or(kDefaultTimeoutSeconds)) {
  executor.follow_user(options.timeout_seconds);
  runner_ =
      set_up_side(executor, {options.runner, options.converters, options.via, options.timeout_seconds}, model, {});
  if (!options.reference.empty()) reference_ = Side::parse(options.reference, *model.format);
}

Timings Stopwatch::time(const Path& model, const Graph& graph, const Recording& inputs,
                        const TimingBudget& budget) const {
  return time_in_turns(executor_, {graph, inputs, runner_, model}, reference_, budget, timeout_seconds_);
}

std::optional<double> Stopwatch::call_seconds(const Graph& graph, const TimingBudget& budget) const {
  const std::vector<ValueId> inputs = graph.required_inputs();
  if (inputs.empty()) return std::nullopt;
  Graph empty = cut(Dataflow(graph), {.outputs = std::vector{inputs[0]}});
  Value& value = empty.values[empty.main().outputs[0]];
  value.type = Type::tensor(DType::kFloat32, {1});
  value.quantization.reset();
  const Recording fed = {{value.key, {.tensor = Tensor::filled(DType::kFloat32, {1}, 0)}}};
  const Outcome result = executor_.run({empty, fed, runner_}, timing_limits(budget, timeout_seconds_));
  return result.failure ? std::nullopt : std::optional(percentile(result.run_seconds, 0.5));
}

}  // namespace biopsy
