#include "search/trial.h"

#include "judge/noise.h"
#include "judge/outputs.h"
#include "judge/rounding.h"
#include "run/recording.h"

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
  if (!folder_) files_ = write_case(subject_, folder_.emplace(executor_.scratch()).path());
  return files_;
}

/// The outcome has the variant's own outputs, whatever else was exposed.
Outcome Trial::run_reference(Case variant) const {
  variant.runner = *criterion_.reference;
  variant.earlier.clear();
  if (!criterion_.exposes_values) return executor_.run(variant, limits());
  const Case exposed = variant.with(with_values_exposed(variant.graph));
  Outcome outcome = executor_.run(exposed, limits());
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
      evidence_.expected = criterion_.exposes_values
                               ? run_reference(subject_)
                               : executor_.run(subject_, last_run, *criterion_.reference, limits());
      return;
    }
    case Need::kShakenRuns: {
      const double share = arithmetic_for(Dataflow(subject_.graph), criterion_).shake();
      evidence_.shaken.push_back(run_reference(shaken(subject_, share, evidence_.shaken.size())));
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
