#include "measure/timing.h"

#include <algorithm>
#include <cmath>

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
  void run(const Runner& runner, const RunRequest& request) {
    if (failure_) return;
    const RunResult result = runner.run(request);
    failure_ = result.failure;
    if (failure_) return;
    loads_.push_back(result.load_seconds);
    firsts_.push_back(result.run_seconds.at(0));
    const ptrdiff_t warm_up = 2 + std::ssize(result.run_seconds) / 10;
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

RunRequest timing_request(const TimingBudget& budget, double timeout_seconds) {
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

Stopwatch::Stopwatch(const BenchOptions& options, const Format& format)
    : runner_(RunnerSpec::parse(options.runner, format)),
      timeout_seconds_(options.timeout_seconds.value_or(kDefaultTimeoutSeconds)) {
  if (!options.reference.empty()) reference_.emplace(RunnerSpec::parse(options.reference, format));
}

Timings Stopwatch::time(const Path& model, const Path& inputs, const TimingBudget& budget) const {
  RunRequest request = timing_request(budget, timeout_seconds_);
  request.model = model;
  request.inputs = inputs;
  Rounds of_runner;
  Rounds of_reference;
  for (int round = 0; round < budget.rounds; ++round) {
    if (reference_ && round % 2 == 1) of_reference.run(*reference_, request);
    of_runner.run(runner_, request);
    if (reference_ && round % 2 == 0) of_reference.run(*reference_, request);
  }
  return {of_runner.timing(), reference_ ? std::optional(of_reference.timing()) : std::nullopt};
}

Timings Stopwatch::time(const Path& model, const Graph& graph, const Recording& inputs,
                        const TimingBudget& budget) const {
  const Path file = runner_.scratch() / "inputs.npz";
  write_npz(file, input_arrays(graph, inputs));
  return time(model, file, budget);
}

std::optional<double> Stopwatch::call_seconds(const Graph& graph, const TimingBudget& budget) const {
  const std::vector<ValueId> inputs = graph.required_inputs();
  if (inputs.empty()) return std::nullopt;
  Graph empty = cut(Dataflow(graph), {.outputs = std::vector{inputs[0]}});
  Value& value = empty.values[empty.main().outputs[0]];
  value.type = Type::tensor(DType::kFloat32, {1});
  value.quantization.reset();
  const RunResult result = run_graph(runner_, empty, {{value.key, {.tensor = Tensor::filled(DType::kFloat32, {1}, 0)}}},
                                     timing_request(budget, timeout_seconds_));
  return result.failure ? std::nullopt : std::optional(percentile(result.run_seconds, 0.5));
}

}  // namespace biopsy
