#include "measure/timing.h"

#include <algorithm>
#include <cmath>

#include "exec/converters.h"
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
    loads_.push_back(result.load_seconds);
    firsts_.push_back(result.run_seconds.at(0));
    const ptrdiff_t warm_up = 2 + std::ssize(result.run_seconds) / 10;  // The first two runs, and a tenth of all.
    steady_.insert(steady_.end(), result.run_seconds.begin() + warm_up, result.run_seconds.end());
  }

  Timing timing() const {
    if (failure_) return {.failure = failure_};
    return {.load_seconds = percentile(loads_, 0.5),
            .first_seconds = percentile(firsts_, 0.5),
            .median_seconds = percentile(steady_, 0.5),
            .p10_seconds = percentile(steady_, 0.1),
            .p90_seconds = percentile(steady_, 0.9),
            .runs = steady_.size()};
  }

 private:
  std::optional<Failure> failure_;
  std::vector<double> loads_;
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

}  // namespace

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
  const Case subject = {graph, inputs, runner_, model};
  const ScratchFolder folder(executor_.scratch());
  const CaseFiles files = write_case(subject, folder.path());
  const auto take_turn = [&](const Side& runner, Rounds& rounds) {
    if (!rounds.has_failed())
      rounds.add(executor_.run(subject, files, runner, timing_limits(budget, timeout_seconds_)));
  };
  Rounds of_runner;
  Rounds of_reference;
  for (int round = 0; round < budget.rounds; ++round) {
    if (reference_ && round % 2 == 1) take_turn(*reference_, of_reference);
    take_turn(runner_, of_runner);
    if (reference_ && round % 2 == 0) take_turn(*reference_, of_reference);
  }
  return {of_runner.timing(), reference_ ? std::optional(of_reference.timing()) : std::nullopt};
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
