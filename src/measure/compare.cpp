#include "biopsy/compare.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/load.h"
#include "measure/counterpart.h"
#include "measure/locate.h"
#include "measure/report_files.h"
#include "run/inputs.h"

namespace biopsy {
namespace {

using Verdict = CompareReport::Verdict;
using Sample = CompareReport::Sample;

void check_options(const CompareOptions& options) {
  if (options.locate && !options.other.empty()) {
    fail("--locate compares one model on two runners, so it does not go with a second model.");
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

Tolerance coarser(const Tolerance& a, const Tolerance& b) {
  return {std::max(a.rtol, b.rtol), std::max(a.atol, b.atol), std::max(a.peak, b.peak), std::max(a.steps, b.steps)};
}

Verdict verdict_of(const Sample& sample) {
  if (sample.failure) return sample.reference_failure ? Verdict::kBothFail : Verdict::kRunnerFails;
  if (sample.reference_failure) return Verdict::kReferenceFails;
  const auto is_off = [](const CompareReport::Output& output) { return output.deviation.wrong > 0; };
  return std::ranges::any_of(sample.outputs, is_off) ? Verdict::kDiffer : Verdict::kAgree;
}

/// Orders samples by how much they say against the runner.
std::pair<int, double> severity(const Sample& sample) {
  constexpr std::array kRising = {Verdict::kAgree, Verdict::kReferenceFails, Verdict::kBothFail, Verdict::kDiffer,
                                  Verdict::kRunnerFails};
  double used = 0;
  for (const CompareReport::Output& output : sample.outputs) used = std::max(used, output.deviation.tolerance_used);
  return {std::ranges::find(kRising, verdict_of(sample)) - kRising.begin(), used};
}

class Comparer {
 public:
  explicit Comparer(const CompareOptions& options)
      : options_(options),
        graph_(load_typed_model(options.model)),
        baseline_(has_other() ? load_typed_model(options.other) : graph_),
        flow_(baseline_),
        samples_(make_inputs(graph_, options.inputs, options.seed)),
        files_(options.html, options.csv, options.force,
               input_files(options.model, graph_, input_files(baseline_path(), baseline_, {options.inputs.file}))),
        runner_(RunnerSpec::parse(options.runner, *graph_.format)),
        reference_(choose_reference(options, runner_.spec(), graph_, baseline_)),
        tolerance_(coarser(choose_tolerance(graph_, options.rtol, options.atol),
                           choose_tolerance(baseline_, options.rtol, options.atol))) {}

  CompareReport run() && {
    report_ = {.model = options_.model,
               .other = options_.other,
               .runner = runner_.spec().to_string(),
               .runtime = runner_.versions().runtime,
               .reference = reference_.spec().to_string(),
               .reference_runtime = reference_.versions().runtime,
               .tolerance = {tolerance_.rtol, tolerance_.atol, tolerance_.peak, tolerance_.steps}};
    if (!has_other() && report_.runner == report_.reference && runner_.spec().python == reference_.spec().python) {
      report_.warnings.emplace_back("the runner is its own reference; choose another with --runner or --reference");
    }
    if (has_random_node(flow_)) report_.warnings.emplace_back("the model draws random numbers, so its runs may differ");
    for (const Recording& inputs : samples_) {
      if (options_.progress && samples_.size() > 1) {
        options_.progress({"comparing", "samples", report_.samples.size(), samples_.size()});
      }
      report_.samples.push_back(compare_on(inputs));
    }
    const auto worst = std::ranges::max_element(report_.samples, {}, severity);
    report_.verdict = verdict_of(*worst);
    if (options_.locate) locate_on(worst - report_.samples.begin());
    report_.files = files_.write(page_of(report_));
    return std::move(report_);
  }

 private:
  bool has_other() const { return !options_.other.empty(); }
  const Path& baseline_path() const { return has_other() ? options_.other : options_.model; }
  double timeout() const { return options_.timeout_seconds.value_or(kDefaultTimeoutSeconds); }

  /// Runs the file itself, since writing it again could change what the runtime does.
  RunResult run_file(const Runner& runner, const Path& model, const Graph& graph, const Recording& inputs) const {
    const Path inputs_file = runner.scratch() / "inputs.npz";
    write_npz(inputs_file, input_arrays(graph, inputs));
    return runner.run({.model = model, .inputs = inputs_file, .timeout_seconds = timeout()});
  }

  Sample compare_on(const Recording& inputs) const {
    const std::vector<ValueId>& outputs = graph_.main().outputs;
    const std::vector<ValueId> matches = counterparts(graph_, outputs, baseline_, baseline_.main().outputs, "output");
    const Recording baseline_inputs = has_other() ? inputs_for(baseline_, graph_, inputs) : inputs;
    const RunResult actual = run_file(runner_, options_.model, graph_, inputs);
    const RunResult expected = run_file(reference_, baseline_path(), baseline_, baseline_inputs);
    Sample sample = {actual.failure, expected.failure};
    if (actual.failure || expected.failure) return sample;

    const Recording got = outputs_by_key(graph_, actual.outputs);
    const Recording wanted = outputs_by_key(baseline_, expected.outputs);
    const std::vector<std::string> names = port_names(graph_, outputs, "output");
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Value& output = graph_.values[outputs[i]];
      const Value& match = baseline_.values[matches[i]];
      sample.outputs.push_back({names[i], deviation(converted(got.at(output.key), output, match), wanted.at(match.key),
                                                    tolerance_, zero_point_of(flow_, matches[i]))});
    }
    return sample;
  }

  void locate_on(size_t sample) {
    Verdict& verdict = report_.verdict;
    if (report_.samples[sample].reference_failure) {
      report_.warnings.emplace_back(
          "nothing can be located while the reference fails; choose another with --reference");
      return;
    }
    Located located = locate(graph_, samples_[sample],
                             {.runner = runner_,
                              .reference = reference_,
                              .rtol = options_.rtol,
                              .atol = options_.atol,
                              .timeout_seconds = timeout(),
                              .seed = options_.seed,
                              .jobs = options_.jobs,
                              .progress = options_.progress,
                              .seeks_failure = verdict == Verdict::kRunnerFails},
                             verdict != Verdict::kAgree);
    if (located.location.first && verdict != Verdict::kRunnerFails) verdict = Verdict::kWrongNode;
    if (located.drifts) verdict = Verdict::kDrift;
    located.location.sample = sample;
    report_.location = std::move(located.location);
    report_.warnings.append_range(located.warnings);
  }

  const CompareOptions& options_;
  Graph graph_;
  Graph baseline_;  // What the reference runs.
  Dataflow flow_;   // Of the baseline.
  std::vector<Recording> samples_;
  ReportFiles files_;
  Runner runner_;
  Runner reference_;
  Tolerance tolerance_;
  CompareReport report_;
};

}  // namespace

CompareReport compare(const CompareOptions& options) {
  check_options(options);
  return Comparer(options).run();
}

}  // namespace biopsy
