#include "reduce/runner_check.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "graph/statistics.h"
#include "reduce/messages.h"
#include "reduce/non_finite.h"

namespace biopsy {
namespace {

using Kind = Failure::Kind;

/// A candidate's error may be this share of the original's. Without a floor the search would settle on rounding noise.
constexpr double kErrorFloor = 0.01;
/// Below this, a difference in time says more about the call than about the model.
constexpr double kTimeFloorSeconds = 50e-6;

std::string describe_mismatch(const std::string& name, const Datum& actual, const Datum& expected,
                              const Difference& found) {
  if (found.kind == Difference::Kind::kShape) {
    return fmt::format("Output {}: expected {}, got {}.", printable(name), to_string(expected.type()),
                       to_string(actual.type()));
  }
  constexpr size_t kShown = 6;
  return fmt::format("Output {}: {} of {} values differ, by up to {:.3g}. Expected {}, got {}.", printable(name),
                     found.wrong, found.count, found.largest_error, preview(expected.tensor, kShown),
                     preview(actual.tensor, kShown));
}

/// The outputs that a random operator feeds. Two runtimes need not agree on those.
std::vector<std::string> random_outputs(const Graph& graph) {
  const Dataflow flow(graph);
  std::vector<bool> draws(graph.nodes.size());
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (!flow.facts(id).random) continue;
    for (NodeId outer = id; outer != kNone && !draws[outer]; outer = flow.caller(flow.region_of(outer)))
      draws[outer] = true;
  }
  std::vector<bool> is_random(graph.values.size());
  for (const NodeId id : flow.topological_order(kMainRegion)) {
    if (!draws[id] && std::ranges::none_of(flow.reads(id), [&](ValueId value) { return is_random[value]; })) continue;
    for (const ValueId value : graph.nodes[id].outputs) {
      if (value != kNone) is_random[value] = true;
    }
  }
  const std::vector<std::string> names = port_names(graph, graph.main().outputs, "output");
  std::vector<std::string> random;
  for (size_t i = 0; i < names.size(); ++i) {
    if (is_random[graph.main().outputs[i]]) random.push_back(names[i]);
  }
  return random;
}

class RunnerCheck final : public Check {
 public:
  RunnerCheck(const RunnerPair& runners, FailureOptions options, const Graph& original)
      : runners_(runners), options_(std::move(options)), mask_(original) {}

  void lock_on(const Observation& first) override {
    first_ = first;
    const bool hangs = first.failure && first.failure->kind == Kind::kHang;
    if (!options_.timeout_seconds && !hangs) runners_.timeout_seconds = candidate_timeout(first.seconds);
  }

  Observation observe(const Trial& trial) const override {
    const auto start = Clock::now();
    Observation seen = judge(trial);
    seen.seconds = seconds_since(start);
    return seen;
  }

 private:
  RunRequest request_for(const Trial& trial) const {
    return {
        .model = trial.model, .inputs = trial.inputs, .timeout_seconds = runners_.timeout_seconds, .stop = trial.stop};
  }

  Observation judge(const Trial& trial) const {
    const RunResult actual = runners_.runner.run(request_for(trial));
    const bool wants_reference = runners_.reference != nullptr && (!first_ || first_->reference_ran);
    const bool seeks_runtime_failure = first_ && first_->failure && first_->failure->kind <= Kind::kHang;
    if (seeks_runtime_failure && !actual.failure) return {};

    Observation seen;
    if (wants_reference) {
      RunResult expected = runners_.reference->run(request_for(trial));
      seen.reference_ran = !expected.failure;
      seen.expected = std::move(expected.outputs);
      // Otherwise the search would drift to models that deserve to fail.
      if (expected.failure && first_) return {.conclusive = false};
      if (expected.failure) {
        seen.remark = fmt::format("only the reference {} {} {}", runners_.reference->spec().to_string(),
                                  describe(*expected.failure), quote(expected.failure->message));
      }
    }
    if (actual.failure) {
      take_runtime_failure(*actual.failure, trial.graph, seen);
    } else if (options_.slower_than) {
      if (seen.reference_ran) compare_times(trial, *options_.slower_than, seen);
    } else {
      if (seen.reference_ran) compare_outputs(trial, actual.outputs, seen);
      if (!seen.failure) look_for_non_finite(trial, actual.outputs, seen);
    }
    return seen;
  }

  void take_runtime_failure(const Failure& failure, const Graph& graph, Observation& seen) const {
    seen.failure = failure;
    // Of a crash's output only the last line counts; what comes before may be warnings about other nodes.
    std::string_view message = failure.message;
    if (failure.kind == Kind::kCrash) message = message.substr(message.rfind('\n') + 1);
    seen.signature = fmt::format("{} {} {} {} {}", to_string(failure.kind), failure.phase, failure.signal,
                                 failure.exit_status, mask_.apply(message));
    seen.suspects = nodes_named_in(message, graph);
    seen.conclusive =
        failure.kind != Kind::kHang || !first_ || (first_->failure && first_->failure->kind == Kind::kHang);
    if (seen.reference_ran)
      seen.details.push_back(fmt::format("Expected: it runs, as it does with {}.", reference_name()));
    if (failure.kind == Kind::kCrash && message.empty()) {
      seen.details.emplace_back(
          "The crash prints nothing, so another crash with the same signal could not be told from it.");
    }
  }

  std::string reference_name() const { return runners_.reference->spec().shareable(); }

  void compare_outputs(const Trial& trial, const Arrays& outputs, Observation& seen) const {
    Difference::Kind worst = Difference::Kind::kNone;
    for (const auto& [name, expected] : seen.expected) {
      const auto found = std::ranges::find(outputs, name, &NamedDatum::name);
      const Datum actual = found != outputs.end() ? found->datum : Datum{.kind = Datum::Kind::kNone};
      const Difference apart = difference(actual, expected, runners_.tolerance);
      const double floor = first_ ? kErrorFloor * std::min(first_->magnitude, 1.0) : 0;
      if (apart.kind == Difference::Kind::kNone ||
          (apart.kind == Difference::Kind::kValues && apart.relative_error() < floor))
        continue;
      if (std::ranges::contains(random_outputs(trial.graph), name)) {
        seen.remark = fmt::format("the output {} differs, but a random operator feeds it", quote(name));
        continue;
      }
      worst = std::max(worst, apart.kind);
      seen.magnitude = std::max(seen.magnitude, apart.relative_error());
      seen.details.push_back(describe_mismatch(name, actual, expected, apart));
    }
    if (worst == Difference::Kind::kNone) return;
    seen.failure = {.kind = Kind::kMismatch};
    seen.signature = fmt::format("mismatch {}", std::to_underlying(worst));
  }

  void look_for_non_finite(const Trial& trial, const Arrays& outputs, Observation& seen) const {
    if (std::ranges::all_of(outputs, all_finite, &NamedDatum::datum)) return;
    seen.failure = {.kind = Kind::kNonFinite};
    seen.signature = "nonfinite";
    const Runner& recorder = seen.reference_ran ? *runners_.reference : runners_.runner;
    if (const auto source = find_non_finite_source(trial.graph, trial.values, recorder)) {
      seen.signature += " from " + source->identity;
      seen.suspects = {source->main_node};
      seen.details = source->details;
    }
    if (seen.reference_ran) {
      seen.details.push_back(fmt::format(
          "The reference, {}, agrees, so the fault is the model's and not the runtime's.", reference_name()));
    }
  }

  /// The two take turns, and the runner has to be slower in every round, so that a busy moment decides nothing.
  void compare_times(const Trial& trial, double ratio, Observation& seen) const {
    constexpr int kRounds = 3;
    RunRequest request = request_for(trial);
    request.least_runs = 3;
    request.most_runs = 200;
    request.most_seconds = 0.1;
    for (int round = 0; round < kRounds; ++round) {
      const double slow = percentile(runners_.runner.run(request).run_seconds, 0.5);
      const double fast = percentile(runners_.reference->run(request).run_seconds, 0.5);
      seen.remark =
          fmt::format("it takes {:.3g} ms, against {:.3g} ms with {}", 1e3 * slow, 1e3 * fast, reference_name());
      if (slow < ratio * fast || slow - fast < kTimeFloorSeconds) return;
    }
    seen.failure = {.kind = Kind::kSlow};
    seen.signature = "slow";
    seen.details.push_back(fmt::format("Expected at most {:g} times the reference's time; {}.", ratio, seen.remark));
  }

  RunnerPair runners_;
  FailureOptions options_;
  MessageMask mask_;
  std::optional<Observation> first_;
};

}  // namespace

std::unique_ptr<Check> make_runner_check(const RunnerPair& runners, const FailureOptions& options,
                                         const Graph& original) {
  return std::make_unique<RunnerCheck>(runners, options, original);
}

}  // namespace biopsy
