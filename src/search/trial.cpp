#include "search/trial.h"

#include "exec/costs.h"
#include "exec/recording.h"
#include "exec/series.h"
#include "exec/variations.h"
#include "oracle/cost_ratio.h"
#include "oracle/operands.h"
#include "oracle/outputs.h"
#include "oracle/rounding.h"

namespace biopsy {
namespace {

bool exposes_values(const Question& question) { return question.reference() && question.reference()->exposes_values; }

bool seeks_only_numbers(const Question& question) {
  return question.sought.kinds == std::set{Failure::Kind::kMismatch};
}

}  // namespace

Trial::Trial(Executor& executor, Question question) : executor_(executor), question_(std::move(question)) {
  // This holds for whatever a move has made of the case. One with a file has been through here.
  if (closeness_of(question_).has_exact_operands && subject().file.empty()) {
    const Precision precision = precision_of(question_);
    subject() = made_exact_in(precision, std::move(subject()));
  }
}

Judgement Trial::run(const std::stop_token& stop) {
  stop_ = stop;
  return confirmed(run_once());
}

Judgement Trial::run_twice() {
  const auto start = Clock::now();
  RepeatedRun runs = biopsy::run_twice(executor_, subject(), limits());
  evidence_.actual = std::move(runs.first);
  Judgement judgement = conclude();
  judgement.seconds = seconds_since(start);
  judgement.repeats_exactly = runs.repeats_exactly;
  return judgement;
}

/// A model that has been kept loaded may clear a case, but never accuse it.
Judgement Trial::confirmed(Judgement seen) {
  if (!seen.is_same() || !executor_.keeps_loaded() || is_screen() || std::exchange(must_load_, true)) return seen;
  evidence_ = {};
  return run_once();
}

Judgement Trial::run_once() {
  const auto start = Clock::now();
  RunLimits own = limits();
  if (seeks_only_numbers(question_) && (is_screen() || is_worth_mapping(subject().graph))) own.haste = Haste::kOfMemory;
  if (seeks_cost(question_)) evidence_.expected.reset();  // Costs count only side by side.
  if (question_.timeout.early_stop) {
    if (question_.other_side() != nullptr && !evidence_.expected) fetch(Need::kReference);
    own.cutoff = cutoff_for(question_, evidence_.expected.transform(costs_of).value_or(Costs{}));
  }
  if (const auto* check = std::get_if<CheckCommand>(&question_.oracle)) {
    own.is_named_by_user = std::bind_front(is_named_failure, *check);
  }
  evidence_.actual = executor_.run(subject(), files(), subject().runner, own);
  Judgement judgement = conclude();
  judgement.seconds = seconds_since(start);
  return judgement;
}

Judgement Trial::judge_outputs(Outcome actual, std::optional<Outcome> expected, bool is_whole) {
  evidence_ = {.actual = std::move(actual), .is_partial = !is_whole, .expected = std::move(expected)};
  return conclude();
}

Judgement Trial::conclude() {
  evidence_.timings.clear();
  evidence_.in_range.reset();
  evidence_.has_traced = false;
  while (true) {
    auto judgement = judge(question_, evidence_);
    if (judgement) return std::move(*judgement);
    fetch(judgement.error());
  }
}

RunLimits Trial::limits() const {
  RunLimits limits = {.timeout_seconds = question_.timeout.seconds, .stop = stop_, .must_load = must_load_};
  if (seeks_cost(question_) && question_.seeks(Failure::Kind::kSlow) &&
      std::get<CostRatio>(question_.oracle).ratios.contains(Failure::Kind::kSlow)) {
    limits.least_runs = TimedRuns::kLeast;
    limits.most_runs = TimedRuns::kMost;
    limits.most_seconds = TimedRuns::kSeconds;
    if (!question_.timeout.is_users) limits.timeout_seconds *= TimedRuns::kLeast;
  }
  return limits;
}

RunLimits Trial::limits_of_reference() const {
  constexpr double kShareOfTimeout = 0.1;
  RunLimits result = limits();
  const auto& [seconds, is_users, early_stop] = question_.timeout;
  const auto& failure = evidence_.actual.failure;
  // The costs of the user's own file are set against the runner's.
  const bool costs_count = seeks_cost(question_) || (!subject().file.empty() && !seeks_only_numbers(question_));
  if (!failure && (!costs_count || cuts_corners())) result.haste = Haste::kFull;
  if (early_stop) {
    result.cutoff = early_stop->of_others;
  } else if (failure && failure->kind == Failure::Kind::kHang && failure->phase == "run" && !is_users) {
    // The same kernel is likely to hang again, and one that is not ten times as fast says little.
    const Side& runner = subject().runner;
    if (runner.name == question_.other_side()->name && runner.converters.empty())
      result.cutoff = {"run", kShareOfTimeout * seconds};
  }
  return result;
}

bool Trial::cuts_corners() const { return closeness_of(question_).rounding == Closeness::Rounding::kGuessed; }

/// Whatever it finds is asked again in another way.
bool Trial::is_screen() const {
  return cuts_corners() || closeness_of(question_).rounding == Closeness::Rounding::kIgnored;
}

const CaseFiles& Trial::files() {
  const Side& runner = subject().runner;
  if (folder_ && runner.has_command()) folder();
  if (folder_) return files_;
  const bool may_map = (cuts_corners() || (is_screen() && is_worth_mapping(subject().graph))) && runner.builtin &&
                       runner.leeway() == Side::Leeway::kNone && question_.other_side() != nullptr &&
                       question_.other_side()->builtin;
  return files_ = executor_.write(subject(), folder_.emplace(executor_.scratch()).path(),
                                  may_map ? Layout::kMappable : Layout::kUsual);
}

Path Trial::folder() {
  if (!folder_) return {};
  if (files_.inputs.extension() != ".npz") {
    const Path model = files_.kept ? write_model_of(subject(), folder_->path()) : files_.model;
    files_ = with_npz_files(model, subject(), folder_->path());
  }
  return folder_->path();
}

/// A shortcut may save time, but never decides that the reference fails. Where the runner has failed, it may not decide
/// that the reference runs either, unless an exact check is still to come.
Outcome Trial::as_reference(const std::function<Outcome(const Side&)>& run_on, bool may_be_rough) const {
  const Side& reference = *question_.other_side();
  if (seeks_cost(question_) || (evidence_.actual.failure && !cuts_corners())) return run_on(reference);
  // Other kernels may quantise where these do not, which is more than rounding.
  const bool may_round =
      (cuts_corners() || may_be_rough) && !arithmetic_for(question_, Dataflow(subject().graph)).is_quantized();
  const Side quick = hurried(reference, subject().graph, may_round);
  Outcome outcome = run_on(quick);
  return outcome.failure && quick.keys != reference.keys ? run_on(reference) : outcome;
}

/// Moving inline weights to a data file takes less time than the runtime needs to parse them. It is part of the
/// shortcut for large weights, so a reference that fails gets the user's own file next.
bool Trial::gains_by_mappable_copy(const Side& reference) const {
  if (!cuts_corners() || subject().file.empty() || !subject().graph.data_files.empty()) return false;
  if (evidence_.actual.failure || !reference.via.empty()) return false;
  return reference.keys != question_.other_side()->keys;
}

/// A large model runs by windows, so that it is never copied whole. The outcome has the case's own outputs, whatever
/// else was exposed.
Outcome Trial::run_for_outputs(const Case& on_reference) const {
  const Graph& graph = on_reference.graph;
  const Side& reference = on_reference.runner;
  const bool is_large = executor_.is_large(graph) && executor_.is_plain(reference) && !reference.may_abstain();
  if (!exposes_values(question_) && !is_large) return executor_.run_for_values(on_reference, limits());
  const auto [values, failure] = record(graph, on_reference.values,
                                        {.executor = &executor_,
                                         .runner = reference,
                                         .timeout_seconds = question_.timeout.seconds,
                                         .stop = stop_,
                                         .must_load = must_load_},
                                        exposes_values(question_) ? Wanted::kExposedOutputs : Wanted::kOutputs);
  return {.failure = failure, .outputs = failure ? Arrays{} : output_arrays(graph, values)};
}

Outcome Trial::run_reference(Case variant) const {
  variant.runner = *question_.other_side();
  variant.earlier.clear();
  const auto run_on = [&](const Side& reference) { return run_for_outputs(variant.on(reference)); };
  return exposes_values(question_) ? run_on(variant.runner) : as_reference(run_on, executor_.is_large(variant.graph));
}

/// The first run mostly explains a difference. One that it does not mostly needs them all, so those run at once.
void Trial::fetch_perturbed_runs() {
  const Arithmetic arithmetic = arithmetic_for(question_, Dataflow(subject().graph));
  const size_t done = evidence_.perturbed.size();
  const bool at_once = done > 0 && executor_.is_plain(*question_.other_side()) && !executor_.keeps_loaded() &&
                       !executor_.is_large(subject().graph);
  std::vector<Outcome> runs(at_once ? runs_for_noise(arithmetic) - done : 1);
  run_at_once(runs.size(), 0, [&](size_t i) { runs[i] = run_reference(for_noise(subject(), arithmetic, done + i)); });
  evidence_.perturbed.append_range(runs);
}

void Trial::fetch(Need need) {
  switch (need) {
    case Need::kReference: {
      // A reference that has run before may go wrong in the same way.
      const CaseFiles last_run = {files().model, files().inputs};
      const auto run_on = [&](const Side& reference) {
        if (!gains_by_mappable_copy(reference))
          return executor_.run(subject(), last_run, reference, limits_of_reference());
        return run_for_outputs({subject().graph, subject().values, reference});
      };
      evidence_.expected = exposes_values(question_) ? run_reference(subject()) : as_reference(run_on);
      return;
    }
    case Need::kPerturbedRuns: return fetch_perturbed_runs();
    case Need::kUnrounded: {
      const std::optional<UnroundedTwin> twin = unrounded_twin(subject());
      evidence_.unrounded = twin ? twin->in_steps(run_reference(twin->subject).outputs) : Recording{};
      return;
    }
    case Need::kRunInRange: {
      const std::optional<Case> tamed = moved_into_range(precision_of(question_), subject());
      evidence_.in_range = tamed ? executor_.run(*tamed, limits()) : Outcome{};
      return;
    }
    case Need::kNonFiniteSource: {
      const bool reference_ran = evidence_.expected && !evidence_.expected->failure;
      const Recorder recorder = {&executor_, reference_ran ? *question_.other_side() : subject().runner};
      evidence_.source = find_non_finite_source(view_main(subject().graph, subject().inputs(), recorder), recorder);
      evidence_.has_traced = true;
      return;
    }
    case Need::kTimings: {
      // They take turns to go first too, so that a warm cache favours neither.
      Evidence::Round round;
      const auto run_on = [&](const Side& side) { return executor_.run(subject(), files(), side, limits()); };
      const bool reference_is_first = evidence_.timings.size() % 2 == 0;
      if (reference_is_first) round.reference = run_on(*question_.other_side());
      round.runner = run_on(subject().runner);
      if (!reference_is_first) round.reference = run_on(*question_.other_side());
      round.runner.outputs = round.reference.outputs = {};
      evidence_.timings.push_back(std::move(round));
      return;
    }
  }
}

}  // namespace biopsy
