#include "commands/preflight.h"

#include <re2/re2.h>

#include "base/text.h"
#include "exec/costs.h"
#include "exec/expected.h"
#include "exec/placement.h"
#include "find/costly.h"
#include "find/hearing.h"
#include "find/probes.h"
#include "find/references.h"
#include "graph/cut.h"
#include "measure/drift.h"
#include "measure/fragility.h"
#include "oracle/cost_ratio.h"
#include "reduce/moves.h"

namespace biopsy {
namespace {

using Ending = ReduceReport::Outcome;

void leave_undecided(ReduceReport& report, const Unknown& unknown) {
  report.outcome = Ending::kUndecided;
  report.statement = unknown.reason;
}

/// Without the user's file behind it, and with just one entry point if that is given.
std::optional<Case> rewritten(const Case& subject, std::optional<RegionId> entry, uint64_t seed) {
  if (subject.file.empty()) return subject;
  Case candidate =
      subject.with(entry ? cut(Dataflow(subject.graph), whole_region(subject.graph, *entry)) : subject.graph);
  candidate.stale = true;
  return moves::fed(std::move(candidate), seed);
}

/// Tries each entry point by itself, then the whole file as biopsy writes it. False if none shows the failure.
bool accept_rewritten(Search& search, const Case& subject) {
  if (subject.file.empty()) return search.accepts(subject);
  const std::vector<RegionId> entries = Dataflow(subject.graph).entry_points();
  const auto propose = [&](size_t i) {
    return rewritten(subject, i < entries.size() ? std::optional(entries[i]) : std::nullopt, search.recorder().seed);
  };
  return search.first_accepted(entries.size() + 1, propose).has_value();
}

std::string statement_of_pass(Executor& executor, const Question& open) {
  const Side& runner = open.subject.runner;
  if (open.reference() == nullptr) return "The model does not fail.";
  return fmt::format("The model does not fail: {} gives outputs that agree with {}{}.",
                     name_beside(executor, runner, open.other_side()),
                     name_beside(executor, *open.other_side(), &runner),
                     precision_of(open).is_reduced() ? ", as closely as its precision allows" : "");
}

void blame_the_precision(Search& search, const Question& whole, ReduceReport& report) {
  report.outcome = Ending::kDrift;
  report.failure = {.kind = Failure::Kind::kMismatch};
  report.statement = fmt::format(
      "The model cannot bear the precision of {}. Its outputs are far from the reference's, although each kernel is "
      "right for that precision, so there is no bug to report.",
      whole.subject.runner.to_string());
  report.fragility = find_fragility(search, whole);
  report.details = describe(*report.fragility);
  report.details.insert(report.details.begin(), report.precision.statement);
}

/// Names the side for a later command. A release that was installed for this one is gone by then.
std::string as_argument(Executor& executor, Side side, const Format& format) {
  if (side.release || (side.builtin && is_in_scratch(side.python))) {
    const std::string runtime = executor.start(side).runtime;
    side.keys.emplace_back("release", side.release ? side.release->version : runtime.substr(runtime.rfind(' ') + 1));
  } else if (side.python != Side::parse(side.name, format).python) {
    side.keys.emplace_back("python", side.python);
  }
  return shell_word(side.to_string());
}

void add_hint(Executor& executor, const Fails& hint, const ReduceOptions& options, ReduceReport& report) {
  const Side& witness = *hint.question.other_side();
  report.statement = fmt::format(
      "No failure is certain, but there is a hint: implementations disagree on {}. By itself, it gives other results "
      "with {} than with {}, and no witness settles which is right.",
      name_of_node(hint), hint.question.subject.runner.to_string(), witness.to_string());
  std::string command = options.command.empty() ? "the same command with" : options.command;
  RE2::Replace(&command, R"( --reference[ =]('[^']*'|\S)+)", "");
  report.hint = {name_of_node(hint), fmt::format("{} --reference {}", command,
                                                 as_argument(executor, witness, *hint.question.subject.graph.format))};
}

void add_advice(Executor& executor, const Inquiry& inquiry, const ReduceOptions& options, ReduceReport& report) {
  const Case& sample = inquiry.samples[0];
  if (sample.runner.is_command()) return;
  if (inquiry.has_generated_inputs && !sample.graph.required_inputs().empty()) {
    report.statement += " Its inputs were generated; give the real ones with --inputs.";
  }
  if (seeks_cost(inquiry.open)) return;
  if (options.expected.empty()) {
    report.details.emplace_back("If you have outputs that you hold to be right, give them with --expected.");
  }
  const Placement placement = find_placement(executor, sample, inquiry.open.timeout.seconds);
  if (!placement.empty()) report.details.push_back(describe(placement));
  for (const std::string& idle : idle_providers(placement)) report.statement += " But " + idle + ".";
}

}  // namespace

void learn_precisions(Search& search, Setup& setup, const Graph& model, ReduceReport& report) {
  Reference* reference = setup.open.reference();
  if (reference == nullptr) return;
  search.set_stage("probing the precision");
  for (Side* side : {&setup.open.subject.runner, &reference->side}) {
    side->precision = learn_precision(search.executor(), *side, model, setup.open.timeout.seconds);
  }
  report.precision = precision_of(setup.open);
}

bool settle_reference(Search& search, Setup& setup, const std::vector<Case>& samples, const ReduceOptions& options,
                      ReduceReport& report) {
  const Graph& graph = samples[0].graph;
  if (!options.expected.empty()) {
    const std::vector<Arrays> expected = read_expected(options.expected, graph, samples.size());
    const auto trusted = reference_that_gives(search, setup.open, samples, expected,
                                              options.failure.reference.empty() ? setup.witnesses.get() : nullptr);
    if (!trusted) leave_undecided(report, trusted.error());
    if (trusted && !seeks_cost(setup.open)) setup.open.oracle = *trusted;
    return trusted.has_value();
  }
  const auto stand_in = stand_in_if_model_is_ignored(search, setup.open, samples, *setup.witnesses);
  if (!stand_in) return true;
  setup.warnings.emplace_back(kIgnoresModel);
  if (!*stand_in) {
    setup.why_no_parts = stand_in->error();
    return true;
  }
  setup.open.oracle = **stand_in;
  setup.recorder.runner = recorder_for(setup.open, *graph.format);
  search.set_recorder(setup.recorder);
  return true;
}

std::optional<Fails> aim_at_failure(Search& search, const Inquiry& inquiry, const ReduceOptions& options,
                                    ReduceReport& report) {
  const Findings findings = find_failure(search, inquiry);
  report.coverage = findings.coverage(inquiry.samples.size());
  inquiry.witnesses.advise(report.coverage, options.command);
  Answer answer = findings.answer();
  if (Fails* found = std::get_if<Fails>(&answer)) {
    report.failure = *found->judgement.failure;
    search.aim(found->target(), found->failure_rate);
    Recorder recorder = search.recorder();
    if (report.failure.kind == Failure::Kind::kHang) recorder.timeout_seconds = std::max(found->judgement.seconds, 1.0);
    if (const auto& stop = found->question.timeout.early_stop) recorder.cutoff = stop->of_others;
    search.set_recorder(recorder);
    report.share_of_whole = found->share_of_whole;
    return std::move(*found);
  }
  report.details = findings.judged().notes;
  if (const Unknown* unknown = std::get_if<Unknown>(&answer)) {
    leave_undecided(report, *unknown);
    return std::nullopt;
  }
  if (const auto sample = findings.sample_past_precision()) {
    blame_the_precision(search, inquiry.open.about(inquiry.samples[*sample]), report);
    return std::nullopt;
  }
  if (report.precision.is_reduced()) report.details.insert(report.details.begin(), report.precision.statement);
  report.outcome = Ending::kDoesNotFail;
  report.statement = statement_of_pass(search.executor(), inquiry.open);
  if (const auto& hint = findings.judged().hint) add_hint(search.executor(), *hint, options, report);
  if (const auto& cost = findings.judged().high_cost)
    report.cost_hint = hint_at(*cost, options.model, options.failure, options.inputs);
  add_advice(search.executor(), inquiry, options, report);
  return std::nullopt;
}

std::optional<Unknown> accept_as_rewritten(Search& search, const Fails& found) {
  const Case& subject = found.question.subject;
  if (accept_rewritten(search, subject)) return std::nullopt;
  if (is_cost(*found.judgement.failure)) {
    search.adjust(at_asked_ratio(search.target()));
    if (accept_rewritten(search, subject)) return std::nullopt;
    return Unknown{fmt::format(
        "The model is past the ratio only now and then: it {}. Give a smaller ratio, or try on an idle machine.",
        describe(cost_in(found.judgement)))};
  }
  if (search.failure_rate() == 1) {
    const double rate = search.measure_failure_rate(search.target());
    if (rate < 1) search.expect_failure_rate(std::max(rate, 1.0 / Search::kRunsForRate));
    if (accept_rewritten(search, subject)) return std::nullopt;
  }
  if (search.failure_rate() == 1 && !subject.file.empty()) {
    return Unknown{
        "The file fails, but the same model passes once biopsy has written it again. The failure depends on how "
        "the file is laid out or where it lies, so no smaller model can show it."};
  }
  // How often a race shows changes with the load on the machine.
  const std::optional<Case> whole = rewritten(subject, std::nullopt, search.recorder().seed);
  if (whole && search.accepts_in_the_end(*whole)) return std::nullopt;
  return Unknown{fmt::format(
      "The model fails now and then ({} {}), but too rarely to be reduced. A race shows more often on an idle "
      "machine, or with more threads.",
      subject.runner.to_string(), describe(*found.judgement.failure))};
}

bool is_drift(Search& search, Fails& found, ReduceReport& report) {
  constexpr size_t kSmallGroup = 40;
  const bool may_add_up = found.nodes.empty() && found.question.subject.earlier.empty() && search.failure_rate() == 1;
  if (report.failure.kind != Failure::Kind::kMismatch || !may_add_up || !search.base().fully_recorded) return false;
  if (search.best().graph.format->is_compiled_to_run() && !report.precision.is_reduced()) {
    // Telling drift takes a dozen checks of long prefixes. A few nodes that fail by themselves settle it sooner.
    if (search.best().graph.node_count() > kSmallGroup) moves::halve(search);
    if (search.best().graph.node_count() <= kSmallGroup) return false;
  }
  const DriftFinding drift = look_for_drift(search, found.question.about(search.base()), search.flow());
  found.judgement.suspects = drift.suspects;
  if (!drift.drifts) return false;
  if (report.precision.is_reduced()) {
    blame_the_precision(search, found.question, report);
    return true;
  }
  const Side& runner = found.question.subject.runner;
  const Side* reference = found.question.other_side();
  report.outcome = Ending::kDrift;
  report.statement = fmt::format(
      "The outputs of {} differ from those of {} by accumulated drift: no node is past its tolerance, and no group of "
      "nodes goes wrong together, so no small model would show it. `biopsy compare --locate` shows how the error "
      "grows. "
      "A smaller --rtol or --atol makes single nodes count.",
      name_beside(search.executor(), runner, reference), name_beside(search.executor(), *reference, &runner));
  return true;
}

std::optional<Fails> find_first_failure(Search& search, Setup& setup, const ReduceOptions& asked, const Graph& graph,
                                        const Inputs& inputs, ReduceReport& report) {
  learn_precisions(search, setup, graph, report);
  const std::vector<Case> samples = cases_of_file(asked.model, graph, inputs.samples, setup.runner());
  std::optional<Fails> found;
  if (settle_reference(search, setup, samples, asked, report)) {
    found = aim_at_failure(search, {setup.open, samples, *setup.witnesses, inputs.are_guessed, setup.notices_costs},
                           asked, report);
  }
  if (found && report.failure.kind == Failure::Kind::kMismatch && !setup.why_no_parts) {
    Case unrecorded = found->question.subject;
    unrecorded.stale = true;
    if (search.accepts(unrecorded) && is_drift(search, *found, report)) found.reset();
  }
  const bool may_review =
      found && report.failure.kind == Failure::Kind::kMismatch && !search.executor().is_large(graph);
  if (may_review && !setup.witnesses->is_reference_chosen() && !setup.witnesses->find(*found->question.other_side())) {
    const Review review = review_reference(search, *setup.witnesses, found->question);
    if (review.result == Review::Result::kRunnerIsRight) {
      report.outcome = ReduceReport::Outcome::kUndecided;
      report.statement = fmt::format("The outputs differ from those of {}, but {} Give it as --reference.",
                                     found->question.other_side()->to_string(), describe(review));
      found.reset();
    }
  }
  return found;
}

}  // namespace biopsy
