#include "search/trial.h"

#include "exec/recording.h"
#include "exec/variations.h"
#include "oracle/noise.h"
#include "oracle/outputs.h"
#include "oracle/rounding.h"

namespace biopsy {

Judgement Trial::run(const std::stop_token& stop) {
  stop_ = stop;
  const auto start = Clock::now();
  Judgement judgement = weigh(executor_.run(subject_, files(), subject_.runner, limits()));
  judgement.seconds = seconds_since(start);
  return judgement;
}

Judgement Trial::weigh(Outcome actual) {
  evidence_.actual = std::move(actual);
  evidence_.timings.clear();
  evidence_.has_traced = false;
  while (true) {
    auto judgement = judge(subject_, evidence_, criterion_);
    if (judgement) return std::move(*judgement);
    fetch(judgement.error());
  }
}

const CaseFiles& Trial::files() {
  if (folder_) return files_;
  const bool are_builtin = subject_.runner.builtin && (!criterion_.reference || criterion_.reference->builtin);
  const Layout layout = criterion_.is_rough && are_builtin ? Layout::kMappable : Layout::kUsual;
  return files_ = write_case(subject_, folder_.emplace(executor_.scratch()).path(), layout);
}

/// A shortcut may save time, but never decides that the reference fails. Where the runner has failed, it may not decide
/// that the reference runs either, unless an exact check is still to come.
Outcome Trial::as_reference(const std::function<Outcome(const RunnerSpec&)>& run_on) const {
  const RunnerSpec& reference = *criterion_.reference;
  if (evidence_.actual.failure && !criterion_.is_rough) return run_on(reference);
  // Other kernels may quantise where these do not, which is more than rounding.
  const bool may_round = criterion_.is_rough && !arithmetic_for(Dataflow(subject_.graph), criterion_).is_quantized();
  const RunnerSpec quick = hurried(reference, subject_.graph, may_round);
  Outcome outcome = run_on(quick);
  return outcome.failure && quick.keys != reference.keys ? run_on(reference) : outcome;
}

/// Moving inline weights to a data file takes less time than the runtime needs to parse them. It is part of the
/// shortcut for large weights, so a reference that fails gets the user's own file next.
bool Trial::gains_by_mappable_copy(const RunnerSpec& reference) const {
  if (!criterion_.is_rough || subject_.file.empty() || !subject_.graph.data_files.empty()) return false;
  if (evidence_.actual.failure || !reference.via.empty()) return false;
  return reference.keys != criterion_.reference->keys;
}

/// The outcome has the variant's own outputs, whatever else was exposed.
Outcome Trial::run_reference(Case variant) const {
  variant.runner = *criterion_.reference;
  variant.earlier.clear();
  if (!criterion_.exposes_values) {
    return as_reference(
        [&](const RunnerSpec& reference) { return executor_.run_for_values(variant.on(reference), limits()); });
  }
  const Case exposed = variant.with(with_values_exposed(variant.graph));
  Outcome outcome = executor_.run_for_values(exposed, limits());
  Recording values;
  add_outputs(exposed.graph, outcome.outputs, values);
  outcome.outputs = output_arrays(variant.graph, values);
  return outcome;
}

void Trial::fetch(Need need) {
  switch (need) {
    case Need::kReference: {
      // A reference that has run before may go wrong in the same way.
      const CaseFiles last_run = {files().model, files().inputs};
      const auto run_on = [&](const RunnerSpec& reference) {
        if (!gains_by_mappable_copy(reference)) return executor_.run(subject_, last_run, reference, limits());
        return executor_.run_for_values({subject_.graph, subject_.values, reference}, limits());
      };
      evidence_.expected = criterion_.exposes_values ? run_reference(subject_) : as_reference(run_on);
      return;
    }
    case Need::kPerturbedRuns: {
      const double share = arithmetic_for(Dataflow(subject_.graph), criterion_).perturbation();
      evidence_.perturbed.push_back(run_reference(perturbed(subject_, share, evidence_.perturbed.size())));
      return;
    }
    case Need::kUnrounded: {
      const std::optional<UnroundedTwin> twin = unrounded_twin(subject_);
      evidence_.unrounded = twin ? twin->in_steps(run_reference(twin->subject).outputs) : Recording{};
      return;
    }
    case Need::kNonFiniteSource: {
      const bool reference_ran = evidence_.expected && !evidence_.expected->failure;
      const Recorder recorder = {&executor_, reference_ran ? *criterion_.reference : subject_.runner};
      evidence_.source = find_non_finite_source(view_main(subject_.graph, subject_.inputs(), recorder), recorder);
      evidence_.has_traced = true;
      return;
    }
    case Need::kTimings: {
      RunLimits repeated = limits();
      repeated.least_runs = 3;
      repeated.most_runs = 200;
      repeated.most_seconds = 0.1;
      Outcome runner = executor_.run(subject_, files(), subject_.runner, repeated);
      Outcome reference = executor_.run(subject_, files(), *criterion_.reference, repeated);
      evidence_.timings.push_back({std::move(runner), std::move(reference)});
      return;
    }
  }
}

}  // namespace biopsy
