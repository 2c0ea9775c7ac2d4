#include <algorithm>
#include <future>
#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "exec/converters.h"
#include "exec/expected.h"
#include "find/controls.h"
#include "find/deviation.h"
#include "find/finders.h"
#include "find/later_runs.h"
#include "find/parts.h"
#include "find/probes.h"
#include "find/references.h"
#include "formats/load.h"
#include "graph/print.h"
#include "measure/compare_costs.h"
#include "measure/compare_samples.h"
#include "measure/fragility.h"
#include "measure/locate_samples.h"
#include "measure/measure.h"
#include "oracle/cost_ratio.h"
#include "oracle/outputs.h"
#include "pair/diagnosis.h"
#include "pair/settle_ports.h"
#include "pair/targets.h"

namespace biopsy {
namespace {

using Standing = CompareReport::Verdict;

void check_options(const CompareOptions& options) {
  const auto& [outputs, mask, positions] = options.choice;
  conversion::check_targets(options.targets);
  if (options.other.empty() && !options.ports.empty())
    fail("--port pairs the ports of two models. Name the original too.");
  if (options.other.empty() && options.targets.empty() && !(outputs.empty() && mask.empty() && positions.empty())) {
    fail("--outputs, --mask and --positions choose what counts between two models. Name the original too.");
  }
  if (!options.other.empty() && (!options.witnesses.empty() || options.versions)) {
    fail("--witness and --versions judge the nodes of one model. Leave them out, or the second model.");
  }
  if (!options.other.empty() && !options.converters.empty()) {
    fail("--convert makes the second model itself. Leave it out, or the second model.");
  }
  if (!cost_ratios(options).empty() && !options.other.empty()) {
    fail("a ratio of cost holds two runners against each other on one model. Leave it out, or the second model.");
  }
  if (!(options.rtol.value_or(0) >= 0 && options.atol.value_or(0) >= 0)) fail("--rtol and --atol cannot be negative.");
  if (!(options.timeout_seconds.value_or(1) > 0)) fail("--timeout has to be above 0.");
}

Side choose_reference(Executor& executor, const CompareOptions& options, const Side& runner, const Graph& graph,
                      const Graph& baseline) {
  if (options.other.empty()) return start_reference(executor, runner, options.reference, *graph.format);
  if (options.reference.empty() && baseline.format == graph.format) return runner;
  // An original is what it computes plainly: for PyTorch that is eager, and not the compiler.
  const Side reference = recording_runner(options.reference, *baseline.format);
  return options.reference.empty() && runner.via.empty() ? start_beside(executor, runner.python, reference) : reference;
}

class Comparer {
 public:
  Comparer(const CompareOptions& options, Executor& executor)
      : options_(options),
        graph_(load_typed_model(options.model)),
        baseline_(has_other() ? load_typed_model(options.other) : graph_),
        samples_({graph_, has_other() ? baseline_ : graph_, options.ports}, options.inputs, options.seed),
        executor_(executor),
        checker_(executor_, Journal(), {.jobs = options.jobs, .progress = options.progress}),
        findings_(baseline_) {
    using enum Failure::Kind;
    if (has_other() && options.locate) {
      conversion::check_pair({.graph = graph_, .file = options.model}, {.graph = baseline_, .file = options.other},
                             ports());
    }
    select_outputs();
    executor_.set_deadline(start_, options.max_seconds);
    executor_.follow_user(options.timeout_seconds, options.jobs);
    runner_ = set_up_side(executor, {options.runner, options.converters, options.via, options.timeout_seconds}, graph_,
                          options.model);
    // Two runtimes are imported side by side. What goes wrong here shows again when the runner is needed.
    [[maybe_unused]] const auto starting =
        std::async(ports().is_foreign() ? std::launch::async : std::launch::deferred, [&] { executor.start(runner_); });
    if (!has_other()) gather_witnesses(runner_);
    if (!has_other() && options.locate) witnesses_->warm_up();  // Later it would disturb the times of the first runs.
    const Arithmetic arithmetic = coarser(arithmetic_of(Dataflow(graph_)), arithmetic_of(Dataflow(baseline_)));
    open_ = {
        .oracle = Reference{choose_reference(executor_, options, runner_, graph_, baseline_),
                            {.rtol = options.rtol, .atol = options.atol, .arithmetic = arithmetic}},
        .sought = {.kinds = {kCrash, kError, kHang, kMemory, kMismatch}, .mask = std::make_shared<MessageMask>(graph_)},
        .timeout = {options.timeout_seconds.value_or(kDefaultTimeoutSeconds), /*is_users=*/true}};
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
    if (const CostRatios ratios = cost_ratios(options_); !ratios.empty()) cost_oracle(&reference(), ratios);
    if (has_other()) gather_witnesses(reference());
    try {
      learn_precisions();
      if (has_other()) settle_ports();
      if (has_other() && options_.expected.empty()) add_larger_sample();
      if (!options_.expected.empty()) choose_reference_by_outputs();
      compare_samples();
      compare_costs(checker_, open_.about(baseline_on(0)), compared_.of_first, options_, report_);
    } catch (const OutOfBudget&) {
      report_.verdict = Standing::kOutOfBudget;
      report_.out_of_budget = true;
    }
    if (const auto remark = remark_on_slow_loading(executor_)) report_.warnings.push_back(*remark);
    if (selection_) report_.figures = selection_->figures(compared_.tallies);
    report_.coverage = findings_.coverage(samples_.size());
    witnesses_->advise(report_.coverage, options_.command);
    if (Answer answer = findings_.answer();
        report_.verdict == Standing::kAgree && std::holds_alternative<Unknown>(answer)) {
      report_.verdict = Standing::kUndecided;
      report_.statement = std::get<Unknown>(answer).reason;
    }
    return std::move(report_);
  }

 private:
  bool has_other() const { return !options_.other.empty(); }
  const Path& baseline_path() const { return has_other() ? options_.other : options_.model; }

  /// What the reference runs.
  Case baseline_on(size_t sample) const { return {baseline_, samples_.for_second(sample), runner_, baseline_path()}; }

  const Side& reference() const { return *open_.other_side(); }

  const conversion::Ports& ports() const { return samples_.ports; }

  void gather_witnesses(const Side& against) {
    const WitnessOptions asked = {options_.witnesses, options_.versions,
                                  !options_.reference.empty() || !options_.expected.empty()};
    witnesses_.emplace(executor_, against, baseline_, asked, options_.timeout_seconds.value_or(kDefaultTimeoutSeconds));
  }

  void select_outputs() {
    if (has_other() || !options_.targets.empty()) selection_.emplace(ports(), options_.choice);
  }

  void settle_ports() {
    report_.warnings.append_range(conversion::settle_ports(checker_, {graph_, {}, runner_, options_.model},
                                                           {baseline_, {}, reference(), options_.other}, samples_,
                                                           open_.timeout.seconds));
    select_outputs();
    const auto warn_of_spare = [&](const Graph& graph, const Path& file, ValueId conversion::PortLink::* side) {
      const auto add = [&](const std::vector<ValueId>& ids, const auto& links, std::string_view kind) {
        std::vector<std::string> spare;
        for (const auto& [id, name] : std::views::zip(ids, port_names(graph, ids, kind))) {
          if (!std::ranges::contains(links, id, side)) spare.push_back(quote(name));
        }
        if (spare.empty()) return;
        report_.warnings.push_back(
            fmt::format("only {} has the {}{} {}", file.string(), kind, spare.size() > 1 ? "s" : "", list_of(spare)));
      };
      add(graph.required_inputs(), ports().inputs, "input");
      add(graph.main().outputs, ports().outputs, "output");
    };
    warn_of_spare(graph_, options_.model, &conversion::PortLink::converted);
    warn_of_spare(baseline_, options_.other, &conversion::PortLink::original);
  }

  void add_larger_sample() {
    report_.warnings.append_range(samples_.add_larger_sample([&](const Recording& inputs) {
      const Case baseline = {baseline_, inputs, reference(), baseline_path()};
      return !executor_.run(baseline, {.timeout_seconds = open_.timeout.seconds}).failure;
    }));
  }

  std::vector<Case> all_samples() const {
    std::vector<Case> cases;
    cases.reserve(samples_.size());
    for (size_t i = 0; i < samples_.size(); ++i) cases.push_back(baseline_on(i));
    return cases;
  }

  void learn_precisions() {
    Side& other = open_.reference()->side;
    runner_.precision = learn_precision(executor_, runner_, graph_, open_.timeout.seconds);
    other.precision = other.identity() == runner_.identity()
                          ? runner_.precision
                          : learn_precision(executor_, other, baseline_, open_.timeout.seconds);
    open_.subject.runner = runner_;
    describe_reference();
  }

  void describe_reference() {
    const Closeness closeness = closeness_of(open_);
    Arithmetic arithmetic = *closeness.arithmetic;
    report_.precision = arithmetic.device = precision_of(open_);
    report_.reference = reference().to_string();
    report_.reference_runtime = executor_.start(reference()).runtime;
    report_.measures_noise = measures_noise(arithmetic, closeness);
    const Tolerance fixed = fixed_tolerance(arithmetic, options_.rtol, options_.atol);
    report_.tolerance = {fixed.rtol, fixed.atol, fixed.peak, fixed.steps};
    if (report_.measures_noise) report_.tolerance = {.rtol = arithmetic.rtol()};
    checker_.set_recorder({&executor_, reference(), options_.seed, open_.timeout.seconds});
  }

  void choose_reference_by_outputs() {
    given_ = read_expected(options_.expected, baseline_, samples_.size());
    const auto trusted = reference_that_gives(checker_, open_, all_samples(), given_,
                                              options_.reference.empty() ? &*witnesses_ : nullptr);
    if (!trusted) {
      untrusted_ = trusted.error();
      return;
    }
    open_.oracle = *trusted;
    describe_reference();
  }

  void compare_samples() {
    if (!has_other() && runner_.identity() == reference().identity()) {
      report_.warnings.emplace_back("the runner is its own reference; choose another with --runner or --reference");
    }
    const SampleSetup setup = {options_,
                               graph_,
                               baseline_,
                               samples_,
                               open_,
                               std::bind_front(&Comparer::baseline_on, this),
                               given_,
                               untrusted_.has_value(),
                               selection_ ? &*selection_ : nullptr};
    compare_each_sample(checker_, setup, findings_, compared_, report_);
    const std::vector<Judgement>& wholes = compared_.wholes;
    size_t worst = compared_.worst;
    const Judgement& of_worst = wholes[worst];
    const Case failing = {graph_, samples_.for_first(worst), runner_};
    if (of_worst.is_same()) control_runner(checker_, locked_on(open_.about(failing), of_worst), failing);
    if (std::ranges::any_of(wholes, [](const Judgement& seen) { return !seen.unjudged.empty(); })) {
      report_.warnings.emplace_back("some outputs differ that are random, or whose shape rounding changes");
    }
    if (untrusted_) {
      if (report_.verdict == Standing::kDiffer) report_.verdict = Standing::kUndecided;
      report_.statement = untrusted_->reason;
      if (options_.locate) report_.warnings.emplace_back("nothing can be located without a reference that gives them");
      return;
    }
    if (!options_.targets.empty()) apply_gates();
    if (!has_other() && options_.targets.empty() && report_.verdict == Standing::kAgree && !compared_.repeats_exactly &&
        differs_in_later_run(compared_.in_order, compared_.passed))
      return;
    const std::optional<size_t> far_off = selection_ ? std::nullopt : findings_.sample_past_precision();
    if (options_.locate && has_other()) {
      rank_segments(worst);
    } else if (options_.locate && has_reference_for_parts()) {
      locate_in_samples(checker_, *witnesses_, findings_, std::bind_front(&Comparer::on_sample, this), wholes, worst,
                        report_);
    }
    if (far_off && report_.verdict == Standing::kAgree) {
      report_.verdict = report_.location ? Standing::kDrift : Standing::kDiffer;
      worst = *far_off;
    }
    if (report_.verdict == Standing::kDrift && report_.precision.is_reduced()) {
      report_.fragility = find_fragility(checker_, on_sample(worst));
    }
  }

  void apply_gates() {
    Standing& verdict = report_.verdict;
    if (verdict != Standing::kAgree && verdict != Standing::kDiffer) return;
    report_.gates = conversion::gates_for(options_.targets, selection_->figures(compared_.tallies));
    verdict = conversion::are_met(report_.gates) ? Standing::kAgree : Standing::kDiffer;
    for (const Gate& gate : report_.gates) {
      if (!std::isnan(gate.reached)) continue;
      verdict = Standing::kUndecided;
      report_.statement =
          fmt::format("No output has rows of real numbers to hold to --{}. Give another target, or none.", gate.figure);
    }
  }

  bool differs_in_later_run(const std::vector<Case>& cases, std::span<const uint64_t> passed) {
    const Answer answer = find_in_later_runs(checker_, open_, cases, passed);
    const Fails* found = std::get_if<Fails>(&answer);
    if (found == nullptr) return false;
    const Judgement& seen = found->judgement;
    const size_t run = found->question.subject.earlier.size();
    CompareReport::LaterRun later = {.run = run, .sample = std::min(run, cases.size() - 1)};
    if (seen.failure->kind != Failure::Kind::kMismatch) later.result.failure = seen.failure;
    for (const ComparedOutput& output : seen.outputs)
      later.result.outputs.push_back({output.name, deviation_of(output)});
    report_.verdict = standing_of(seen);
    report_.later_run = std::move(later);
    if (!options_.locate || report_.verdict != Standing::kDiffer) return true;
    if (const NodeId id = first_wrong_node(checker_, found->question); id != kNone) {
      const Node& node = graph_.nodes[id];
      const CompareReport::Node row = {node.name, graph_.op_of(node), 0, node.index, to_string(graph_, node)};
      report_.location = {.sample = report_.later_run->sample, .nodes = {row}, .first = 0};
      report_.verdict = Standing::kWrongNode;
    }
    return true;
  }

  void rank_segments(size_t worst) {
    const auto fails = [](const CompareReport::Sample& sample) { return sample.failure || sample.reference_failure; };
    if (std::ranges::any_of(report_.samples, fails)) {
      report_.warnings.emplace_back("no segments can be ranked until both models run; try another --runner");
      return;
    }
    checker_.set_stage("recording");
    const size_t first = ports().is_foreign() ? worst : 0;
    const conversion::Pair pair(checker_, {graph_, {}, runner_, options_.model},
                                {baseline_, {}, reference(), options_.other}, samples_, first, open_.timeout.seconds);
    conversion::Diagnosis diagnosis(pair, *selection_);
    std::vector<size_t> chosen(ports().is_foreign() ? 1 : samples_.size());
    std::ranges::iota(chosen, first);
    try {
      diagnosis.meter.measure(chosen, conversion::HarmMeter::Scope::kEverySegment);
    } catch (const OutOfBudget&) {
      report_.verdict = Standing::kOutOfBudget;
      report_.out_of_budget = true;
    }
    report_.ranking = diagnosis.ranking();
    const bool is_unexplained = report_.verdict == Standing::kDiffer && report_.ranking->segments.empty();
    if (is_unexplained && compared_.has_skipped_noise && report_.gates.empty()) report_.verdict = Standing::kDrift;
  }

  bool has_reference_for_parts() {
    if (report_.verdict == Standing::kReferenceFails) {
      report_.warnings.emplace_back(
          "nothing can be located while the reference fails; choose another with --reference");
      return false;
    }
    const auto stand_in = stand_in_if_model_is_ignored(checker_, open_, all_samples(), *witnesses_);
    if (!stand_in) return true;
    report_.warnings.emplace_back(kIgnoresModel);
    if (!*stand_in) {
      report_.warnings.emplace_back("nothing can be located, since no other reference gives its outputs");
      return false;
    }
    open_.oracle = **stand_in;
    describe_reference();
    return true;
  }

  Question on_sample(size_t sample) const { return open_.about({graph_, samples_.for_first(sample), runner_}); }

  const CompareOptions& options_;
  Clock::time_point start_ = Clock::now();
  Graph graph_;
  Graph baseline_;
  conversion::PairedSamples samples_;
  Side runner_;
  Executor& executor_;
  Checker checker_;
  Findings findings_;
  Question open_;
  std::optional<Witnesses> witnesses_;
  std::vector<Arrays> given_;                             // The outputs of --expected.
  std::optional<Unknown> untrusted_;                      // Why no reference stands for those.
  std::optional<conversion::OutputSelection> selection_;  // For two models, or for gates.
  ComparedSamples compared_;
  CompareReport report_;
};

}  // namespace

CompareReport measure_difference(const CompareOptions& asked, const InputsListener& on_loaded,
                                 const MakeExecutor& make_executor) {
  check_options(asked);
  CompareOptions options = asked;
  options.locate |= !asked.witnesses.empty() || asked.versions.has_value();
  const std::unique_ptr<Executor> executor = make_executor(std::filesystem::temp_directory_path());
  Comparer comparer(options, *executor);
  on_loaded(comparer.files_read());
  return std::move(comparer).run();
}

}  // namespace biopsy
