#include <algorithm>
#include <future>
#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "data/state.h"
#include "exec/expected.h"
#include "exec/placement.h"
#include "find/later_runs.h"
#include "find/parts.h"
#include "find/references.h"
#include "formats/load.h"
#include "graph/print.h"
#include "measure/deviation.h"
#include "measure/locate.h"
#include "measure/measure.h"
#include "oracle/outputs.h"
#include "pair/diagnosis.h"
#include "pair/float16.h"

namespace biopsy {
namespace {

using Standing = CompareReport::Verdict;

void check_options(const CompareOptions& options) {
  const auto& [outputs, mask, positions] = options.choice;
  if (options.other.empty() && !(outputs.empty() && mask.empty() && positions.empty())) {
    fail("--outputs, --mask and --positions choose what counts between two models. Name the original too.");
  }
  if (!(options.rtol.value_or(0) >= 0 && options.atol.value_or(0) >= 0)) fail("--rtol and --atol cannot be negative.");
  if (!(options.timeout_seconds.value_or(1) > 0)) fail("--timeout has to be above 0.");
}

RunnerSpec choose_reference(const CompareOptions& options, const RunnerSpec& runner, const Graph& graph,
                            const Graph& baseline) {
  if (options.other.empty()) return reference_for(runner, options.reference, *graph.format);
  if (options.reference.empty() && baseline.format == graph.format) return runner;
  return RunnerSpec::parse(options.reference, *baseline.format);
}

/// The judge's verdict in the words of this command.
Standing standing_of(const Judgement& seen) {
  if (!seen.is_same()) return seen.reference_failure ? Standing::kReferenceFails : Standing::kAgree;
  if (seen.failure->kind == Failure::Kind::kMismatch) return Standing::kDiffer;
  return seen.reference_failure ? Standing::kBothFail : Standing::kRunnerFails;
}

/// Orders samples by how much they say against the runner.
std::pair<int, double> severity(const Judgement& seen) {
  constexpr std::array kRising = {Standing::kAgree, Standing::kReferenceFails, Standing::kBothFail, Standing::kDiffer,
                                  Standing::kRunnerFails};
  return {std::ranges::find(kRising, standing_of(seen)) - kRising.begin(), seen.tolerance_used};
}

class Comparer {
 public:
  explicit Comparer(const CompareOptions& options)
      : options_(options),
        graph_(load_typed_model(options.model)),
        baseline_(has_other() ? load_typed_model(options.other) : graph_),
        samples_(graph_, has_other() ? baseline_ : graph_, options.inputs, options.seed),
        runner_(RunnerSpec::parse(options.runner, *graph_.format, options.via)),
        checker_(executor_, Journal(), {.jobs = options.jobs, .progress = options.progress}) {
    using enum Failure::Kind;
    if (has_other() && options.locate) {
      conversion::check_pair({.graph = graph_, .file = options.model}, {.graph = baseline_, .file = options.other});
    }
    if (has_other()) selection_.emplace(graph_, baseline_, options.choice);
    executor_.set_deadline(start_, options.max_seconds);
    criterion_ = {.reference = choose_reference(options, runner_, graph_, baseline_),
                  .compares_random = true,
                  .rtol = options.rtol,
                  .atol = options.atol,
                  .arithmetic = coarser(arithmetic_of(Dataflow(graph_)), arithmetic_of(Dataflow(baseline_))),
                  .kinds = {kCrash, kError, kHang, kMismatch},
                  .timeout_seconds = options.timeout_seconds.value_or(kDefaultTimeoutSeconds)};
  }

  std::vector<Path> files_read() const {
    const std::vector<Path> data = {options_.inputs.file, options_.expected};
    return input_files(options_.model, graph_, input_files(baseline_path(), baseline_, data));
  }

  CompareReport run() && {
    report_ = {.model = options_.model,
               .other = options_.other,
               .runner = runner_.to_string(),
               .runtime = executor_.start(runner_).runtime};
    report_.warnings = samples_.warnings();
    describe_reference();
    [[maybe_unused]] const std::future<void> joined_on_return = start_second_opinion_early();
    try {
      if (options_.expected.empty() || choose_reference_by_outputs()) compare_samples();
    } catch (const OutOfBudget&) {
      report_.verdict = Standing::kOutOfBudget;
      report_.out_of_budget = true;
    }
    if (selection_) report_.figures = selection_->figures(tallies_);
    return std::move(report_);
  }

 private:
  bool has_other() const { return !options_.other.empty(); }
  const Path& baseline_path() const { return has_other() ? options_.other : options_.model; }

  bool is_reference_chosen() const { return !options_.reference.empty() || !options_.expected.empty(); }

  /// Importing it takes as long as the first few runs of a model.
  std::future<void> start_second_opinion_early() {
    if (!options_.locate || has_other() || is_reference_chosen()) return {};
    // What goes wrong here shows again when it is needed.
    return std::async(std::launch::async,
                      [&] { std::ignore = start_second_opinion(executor_, runner_, *graph_.format); });
  }

  /// What the reference runs.
  Case baseline_on(size_t sample) const { return {baseline_, samples_.for_second(sample), runner_, baseline_path()}; }

  void describe_reference() {
    report_.reference = criterion_.reference->to_string();
    report_.reference_runtime = executor_.start(*criterion_.reference).runtime;
    report_.measures_noise = measures_noise(*criterion_.arithmetic, criterion_);
    const Tolerance fixed = fixed_tolerance(*criterion_.arithmetic, options_.rtol, options_.atol);
    report_.tolerance = {fixed.rtol, fixed.atol, fixed.peak, fixed.steps};
    if (report_.measures_noise) report_.tolerance = {.rtol = criterion_.arithmetic->rtol()};
  }

  bool choose_reference_by_outputs() {
    std::vector<Case> cases;
    cases.reserve(samples_.size());
    for (size_t i = 0; i < samples_.size(); ++i) cases.push_back(baseline_on(i));
    const std::vector<Arrays> expected = read_expected(options_.expected, baseline_, samples_.size());
    const auto trusted = reference_that_gives(checker_, cases, expected, criterion_, !options_.reference.empty());
    if (!trusted) {
      report_.verdict = Standing::kUndecided;
      report_.statement = trusted.error();
      return false;
    }
    criterion_ = *trusted;
    describe_reference();
    return true;
  }

  void compare_samples() {
    const bool is_in_one_place = runner_.python == criterion_.reference->python && runner_.via.empty();
    if (!has_other() && report_.runner == report_.reference && is_in_one_place) {
      report_.warnings.emplace_back("the runner is its own reference; choose another with --runner or --reference");
    }
    if (has_random_node(Dataflow(baseline_))) {
      report_.warnings.emplace_back("the model draws random numbers, so its runs may differ");
    }
    checker_.set_stage("comparing", samples_.size());
    std::vector<Case> in_order;  // With the reference's outputs.
    size_t worst = 0;
    PassedRun worst_run;
    std::pair<int, double> worst_severity = {-1, 0};
    for (size_t i = 0; i < samples_.size(); ++i) {
      const Judgement seen = compare_on(i);
      if (!has_other() && i < kMostSamplesInOrder) {
        add_outputs(graph_, seen.expected, in_order.emplace_back(baseline_on(i)).values);
      }
      if (severity(seen) <= worst_severity) continue;
      worst = i;
      worst_severity = severity(seen);
      report_.verdict = standing_of(seen);
      worst_run = {seen.actual, seen.expected};
    }
    const bool agrees = report_.verdict == Standing::kAgree;
    if (!has_other() && agrees && !repeats_exactly_ && differs_in_later_run(in_order)) return;
    if (options_.locate && has_other()) {
      rank_segments();
    } else if (options_.locate) {
      locate_on(worst, agrees ? std::optional(worst_run) : std::nullopt);
    }
  }

  bool differs_in_later_run(const std::vector<Case>& cases) {
    Criterion criterion = criterion_;
    criterion.trusts_recording = true;
    const auto found = look_at_later_runs(checker_, cases, criterion);
    if (!found) return false;
    const Judgement& seen = found->judgement;
    const size_t run = found->subject.earlier.size();
    CompareReport::LaterRun later = {.run = run, .sample = std::min(run, cases.size() - 1)};
    if (seen.failure->kind != Failure::Kind::kMismatch) later.result.failure = seen.failure;
    for (const ComparedOutput& output : seen.outputs)
      later.result.outputs.push_back({output.name, deviation_of(output)});
    report_.verdict = standing_of(seen);
    report_.later_run = std::move(later);
    if (!options_.locate || report_.verdict != Standing::kDiffer) return true;
    checker_.set_recorder({&executor_, *criterion_.reference, options_.seed, criterion_.timeout_seconds});
    if (const NodeId id = first_wrong_node(checker_, *found); id != kNone) {
      const Node& node = graph_.nodes[id];
      const CompareReport::Node row = {node.name, graph_.op_of(node), 0, node.index, to_string(graph_, node)};
      report_.location = {.sample = report_.later_run->sample, .nodes = {row}, .first = 0};
      report_.verdict = Standing::kWrongNode;
    }
    return true;
  }

  Outcome run_runner(const Case& sample, const RunLimits& limits) {
    if (has_other() || samples_.size() > 1 || declares_state(Dataflow(graph_))) return executor_.run(sample, limits);
    RepeatedRun run = run_twice(executor_, sample, limits);
    repeats_exactly_ = run.repeats_exactly;
    return std::move(run.first);
  }

  /// Runs the first model, and has its outputs judged as if the baseline had given them.
  Judgement compare_on(size_t number) {
    const Recording inputs = samples_.for_first(number);
    const std::vector<ValueId>& outputs = graph_.main().outputs;
    const std::vector<ValueId> matches = counterparts(graph_, outputs, baseline_, baseline_.main().outputs, "output");
    const Case baseline = baseline_on(number);
    const RunLimits limits = {.timeout_seconds = criterion_.timeout_seconds, .wants_placement = number == 0};
    Outcome actual = within_driver(run_runner({graph_, inputs, runner_, options_.model}, limits), runner_);
    if (number == 0) report_.placement = actual.placement;
    report_.warnings.append_range(idle_providers(actual.placement));
    Recording got;
    add_outputs(graph_, actual.outputs, got);
    Recording translated;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Value& output = graph_.values[outputs[i]];
      const Value& match = baseline_.values[matches[i]];
      const Datum nothing = {.kind = Datum::Kind::kNone};
      translated[match.key] = got.contains(output.key) ? converted(got.at(output.key), output, match) : nothing;
    }
    actual.outputs = output_arrays(baseline_, translated);
    Criterion criterion = criterion_;
    criterion.skips_missing = true;  // The baseline may have more outputs.
    CompareReport::Sample sample = {.failure = actual.failure};
    Judgement seen = checker_.weigh(baseline, criterion, std::move(actual));

    sample.reference_failure = seen.reference_failure;
    const std::vector<std::string> names = port_names(graph_, outputs, "output");
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto compared = std::ranges::find(seen.outputs, matches[i], &ComparedOutput::value);
      if (compared != seen.outputs.end()) sample.outputs.push_back({names[i], deviation_of(*compared)});
    }
    report_.samples.push_back(std::move(sample));
    if (selection_) {
      Recording expected = baseline.values;
      for (const ComparedOutput& output : seen.outputs) expected[baseline_.values[output.value].key] = output.expected;
      selection_->add_converted(tallies_, expected, got, conversion::OutputSelection::Detail::kEveryFigure);
    }
    return seen;
  }

  void rank_segments() {
    const auto fails = [](const CompareReport::Sample& sample) { return sample.failure || sample.reference_failure; };
    if (std::ranges::any_of(report_.samples, fails)) {
      report_.warnings.emplace_back("no segments can be ranked until both models run; try another --runner");
      return;
    }
    checker_.set_stage("recording");
    const conversion::Pair pair(checker_, {graph_, {}, runner_, options_.model},
                                {baseline_, {}, *criterion_.reference, options_.other}, samples_,
                                criterion_.timeout_seconds);
    conversion::Diagnosis diagnosis(pair, *selection_);
    std::vector<size_t> all(samples_.size());
    std::ranges::iota(all, 0);
    try {
      diagnosis.meter.measure(all, conversion::HarmMeter::Scope::kEverySegment);
    } catch (const OutOfBudget&) {
      report_.verdict = Standing::kOutOfBudget;
      report_.out_of_budget = true;
    }
    report_.ranking = diagnosis.ranking();
  }

  /// The nodes were measured on one sample, but any may overflow.
  void mark_overflows_of_others(CompareReport::Location& location) {
    checker_.set_stage("looking for float16 overflows");
    try {
      for (size_t i = 0; i < samples_.size(); ++i) {
        if (i == location.sample) continue;
        const auto places = conversion::find_float16_overflows({graph_, samples_.for_first(i)}, checker_.recorder());
        for (CompareReport::Node& node : location.nodes) {
          node.float16_overflow |= places.contains({node.region, node.index});
        }
      }
    } catch (const OutOfBudget&) {
      report_.warnings.emplace_back("the time ran out before every sample was searched for float16 overflows");
    }
  }

  void locate_on(size_t sample, std::optional<PassedRun> passed) {
    using Whole = LocateSettings::Whole;
    Standing& verdict = report_.verdict;
    if (verdict == Standing::kReferenceFails) {
      report_.warnings.emplace_back(
          "nothing can be located while the reference fails; choose another with --reference");
      return;
    }
    LocateSettings settings = {.is_reference_chosen = is_reference_chosen(), .passed = std::move(passed)};
    if (verdict == Standing::kDiffer) settings.whole = Whole::kDiffers;
    if (verdict == Standing::kRunnerFails) settings.whole = Whole::kRunnerFails;
    if (verdict == Standing::kBothFail) settings.whole = Whole::kBothFail;
    const bool is_of_numbers = verdict == Standing::kAgree || verdict == Standing::kDiffer;
    checker_.set_recorder({&executor_, *criterion_.reference, options_.seed, criterion_.timeout_seconds});
    Located located = locate(checker_, {graph_, samples_.for_first(sample), runner_}, criterion_, settings);
    report_.out_of_budget = located.out_of_budget;
    if (located.location.first) {
      if (is_of_numbers) verdict = Standing::kWrongNode;
    } else if (located.out_of_budget) {
      verdict = Standing::kOutOfBudget;
    } else if (located.drifts) {
      verdict = Standing::kDrift;
    }
    located.location.sample = sample;
    if (samples_.size() > 1) mark_overflows_of_others(located.location);
    report_.location = std::move(located.location);
    report_.warnings.append_range(located.warnings);
  }

  const CompareOptions& options_;
  Clock::time_point start_ = Clock::now();
  Graph graph_;
  Graph baseline_;
  PairedSamples samples_;
  RunnerSpec runner_;
  Executor executor_;
  Checker checker_;
  Criterion criterion_;
  std::optional<conversion::OutputSelection> selection_;  // For two models.
  conversion::Tallies tallies_;
  bool repeats_exactly_ = false;
  CompareReport report_;
};

}  // namespace

CompareReport measure_difference(const CompareOptions& options, const InputsListener& on_loaded) {
  check_options(options);
  Comparer comparer(options);
  on_loaded(comparer.files_read());
  return std::move(comparer).run();
}

}  // namespace biopsy
