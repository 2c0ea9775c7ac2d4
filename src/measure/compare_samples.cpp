#include "measure/compare_samples.h"

#include <algorithm>

#include "data/state.h"
#include "exec/placement.h"
#include "exec/sample_loading.h"
#include "exec/series.h"
#include "find/deviation.h"
#include "find/later_runs.h"
#include "find/samples_ahead.h"
#include "find/whose_error.h"
#include "oracle/outputs.h"

namespace biopsy {
namespace {

using Standing = CompareReport::Verdict;

/// The figures of those outputs that the user has given are to be against these, whichever reference stands for them.
void measure_against(const Arrays& given, std::vector<ComparedOutput>& outputs) {
  for (ComparedOutput& output : outputs) {
    const auto found = std::ranges::find(given, output.name, &NamedDatum::name);
    if (found == given.end()) continue;
    output.expected = found->datum;
    output.difference = difference(output.actual, output.expected, output.tolerance, output.zero_point.value_or(0));
  }
}

/// Orders samples by how much they say against the runner.
std::pair<int, double> severity(const Judgement& seen) {
  constexpr std::array kRising = {Standing::kAgree, Standing::kReferenceFails, Standing::kBothFail, Standing::kDiffer,
                                  Standing::kRunnerFails};
  return {std::ranges::find(kRising, standing_of(seen)) - kRising.begin(), seen.tolerance_used};
}

class SampleComparer {
 public:
  SampleComparer(Checker& checker, const SampleSetup& setup, Findings& findings, ComparedSamples& compared,
                 CompareReport& report)
      : checker_(checker),
        executor_(checker.executor()),
        setup_(setup),
        findings_(findings),
        compared_(compared),
        report_(report) {}

  void run() {
    checker_.set_stage("comparing", setup_.samples.size());
    Judgement of_worst;
    SampleLoading loading(executor_, setup_.graph);
    if (declares_state(Dataflow(setup_.baseline))) loading.give_up();
    SamplesAhead ahead(
        executor_, {Case{setup_.graph, {}, runner(), setup_.options.model}, setup_.baseline_on(0).on(reference())},
        [&](size_t side, size_t i) { return side == 0 ? setup_.samples.for_first(i) : setup_.samples.for_second(i); },
        setup_.samples.size(), setup_.open.timeout.seconds);
    for (size_t i = 0; i < setup_.samples.size(); ++i) {
      loading.turn_to(setup_.samples.for_first(i));
      Compared one = judge_sample(i, ahead.take(i));
      // Models that have been kept loaded do not get to decide the verdict.
      if (executor_.keeps_loaded() && standing_of(one.seen) != Standing::kAgree &&
          severity(one.seen) > severity(of_worst)) {
        loading.load_afresh();
        one = judge_sample(i);
        if (standing_of(one.seen) == Standing::kAgree) loading.give_up();
      }
      Judgement seen = enter(i, std::move(one));
      if (!has_other() && i < kMostSamplesInOrder) {
        add_outputs(setup_.graph, seen.expected, compared_.in_order.emplace_back(setup_.baseline_on(i)).values);
        compared_.in_order.back().recorded_by = reference().identity();
        compared_.passed.push_back(seen.verdict == Verdict::kPass ? content_hash(seen.actual) : 0);
      }
      compared_.wholes.push_back({.unjudged = seen.unjudged});
      if (i > 0 && severity(seen) <= severity(of_worst)) continue;
      compared_.worst = i;
      of_worst = std::move(seen);
      report_.verdict = standing_of(of_worst);
    }
    compared_.wholes[compared_.worst] = std::move(of_worst);
  }

 private:
  bool has_other() const { return !setup_.options.other.empty(); }
  const Side& runner() const { return setup_.open.subject.runner; }
  const Side& reference() const { return *setup_.open.other_side(); }
  const conversion::Ports& ports() const { return setup_.samples.ports; }

  Outcome run_runner(const Case& sample, const RunLimits& limits) {
    if (setup_.selection != nullptr || setup_.samples.size() > 1 || declares_state(Dataflow(setup_.graph)))
      return executor_.run(sample, limits);
    RepeatedRun run = run_twice(executor_, sample, limits);
    compared_.repeats_exactly = run.repeats_exactly;
    return std::move(run.first);
  }

  Arrays as_of_baseline(const Recording& outputs) const {
    Recording translated;
    for (const conversion::PortLink& link : ports().outputs) {
      const auto found = outputs.find(setup_.graph.values[link.converted].key);
      translated[setup_.baseline.values[link.original].key] =
          found != outputs.end() ? ports().translated(link, found->second) : Datum{.kind = Datum::Kind::kNone};
    }
    return output_arrays(setup_.baseline, translated);
  }

  /// Measuring noise takes four more runs. Gates have no use for them, and where the outputs are far apart, the
  /// segments are about to tell more exactly whether rounding is the reason.
  Judgement judge_outputs(const Question& question, const Outcome& actual, const std::optional<Outcome>& expected) {
    constexpr double kFarApart = 0.003;
    const bool is_whole = !has_other() && !setup_.lacks_reference;
    const bool has_gates = !setup_.options.targets.empty();
    if (setup_.lacks_reference || !(has_gates || (setup_.options.locate && ports().is_foreign()))) {
      return checker_.judge_outputs(question, actual, expected, is_whole);
    }
    Question strict = question;
    strict.reference()->closeness.rounding = Closeness::Rounding::kIgnored;
    Judgement seen = checker_.judge_outputs(strict, actual, expected, is_whole);
    if (standing_of(seen) != Standing::kDiffer) return seen;
    if (has_gates || seen.relative_error > kFarApart) {
      compared_.has_skipped_noise = std::exchange(report_.measures_noise, false) || compared_.has_skipped_noise;
      return seen;
    }
    Judgement measured = checker_.judge_outputs(question, actual, Outcome{.outputs = seen.expected}, is_whole);
    measured.reference_costs = seen.reference_costs;
    return measured;
  }

  struct Compared {
    Question question;
    Outcome actual;
    Recording got;  // The outputs, as the first model has them.
    Judgement seen;
  };

  /// Runs the first model, and has its outputs judged as if the baseline had given them.
  Compared judge_sample(size_t number, std::optional<SamplesAhead::Sample> known = std::nullopt) {
    const Recording inputs = setup_.samples.for_first(number);
    const Case baseline = setup_.baseline_on(number);
    const RunLimits limits = {.timeout_seconds = setup_.open.timeout.seconds, .wants_placement = number == 0};
    Outcome actual;
    std::optional<Outcome> expected;
    if (known) {
      actual.outputs = std::move(known->actual);
      expected = {.outputs = std::move(known->expected)};
    }
    const size_t sides = ports().is_foreign() && !setup_.lacks_reference ? 2 : 1;
    checker_.in_parallel(known ? 0 : sides, [&](size_t side) {
      if (side == 0)
        actual = within_driver(run_runner({setup_.graph, inputs, runner(), setup_.options.model}, limits), runner());
      if (side == 1) expected = executor_.run(baseline.on(reference()), {.timeout_seconds = limits.timeout_seconds});
    });
    Recording got;
    add_outputs(setup_.graph, actual.outputs, got);
    if (has_other()) actual.outputs = as_of_baseline(got);
    Question question = setup_.open.about(baseline);
    if (setup_.lacks_reference) question.oracle = ExpectedOutputs{setup_.given[number], closeness_of(setup_.open)};
    Judgement seen = judge_outputs(question, actual, expected);
    return {std::move(question), std::move(actual), std::move(got), std::move(seen)};
  }

  Judgement enter(size_t number, Compared compared) {
    auto& [question, actual, got, seen] = compared;
    const Case& baseline = question.subject;
    if (number == 0) report_.placement = actual.placement;
    report_.warnings.append_range(idle_providers(actual.placement));
    CompareReport::Sample sample = {.failure = actual.failure};
    if (number == 0 && !actual.failure)
      compared_.of_first = {.costs = seen.costs, .reference_costs = seen.reference_costs};
    Judgement of_paired = {.verdict = seen.verdict, .reference_ran = seen.reference_ran, .unjudged = seen.unjudged};
    of_paired.relative_error = seen.relative_error;
    for (const ValueId id : setup_.baseline.main().outputs) {
      const bool is_paired = std::ranges::contains(ports().outputs, id, &conversion::PortLink::original);
      if (!is_paired) of_paired.unjudged.push_back(setup_.baseline.values[id].key);
    }
    findings_.add(judged_by(question, of_paired), number);
    if (!setup_.given.empty()) measure_against(setup_.given[number], seen.outputs);
    sample.reference_failure = seen.reference_failure;
    const std::string contradiction = sample.failure || sample.reference_failure ? contradiction_in(baseline) : "";
    if (!contradiction.empty() && !std::ranges::contains(report_.warnings, contradiction))
      report_.warnings.push_back(contradiction);
    for (const conversion::PortLink& link : ports().outputs) {
      const auto output = std::ranges::find(seen.outputs, link.original, &ComparedOutput::value);
      if (output == seen.outputs.end()) continue;
      sample.outputs.push_back({link.name, deviation_of(*output)});
      if (!has_other()) got[setup_.graph.values[link.converted].key] = output->actual;
    }
    report_.samples.push_back(std::move(sample));
    if (setup_.selection != nullptr) {
      Recording wanted = baseline.values;
      for (const ComparedOutput& output : seen.outputs)
        wanted[setup_.baseline.values[output.value].key] = output.expected;
      setup_.selection->add_converted(compared_.tallies, wanted, got,
                                      conversion::OutputSelection::Detail::kEveryFigure);
    }
    return std::move(seen);
  }

  Checker& checker_;
  Executor& executor_;
  const SampleSetup& setup_;
  Findings& findings_;
  ComparedSamples& compared_;
  CompareReport& report_;
};

}  // namespace

void compare_each_sample(Checker& checker, const SampleSetup& setup, Findings& findings, ComparedSamples& compared,
                         CompareReport& report) {
  SampleComparer(checker, setup, findings, compared, report).run();
}

Standing standing_of(const Judgement& seen) {
  if (!seen.is_same()) return seen.reference_failure ? Standing::kReferenceFails : Standing::kAgree;
  if (seen.failure->kind == Failure::Kind::kMismatch) return Standing::kDiffer;
  return seen.reference_failure ? Standing::kBothFail : Standing::kRunnerFails;
}

}  // namespace biopsy
