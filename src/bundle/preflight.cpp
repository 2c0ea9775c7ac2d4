#include "bundle/preflight.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "data/state.h"
#include "exec/expected.h"
#include "exec/placement.h"
#include "find/later_runs.h"
#include "find/references.h"
#include "graph/cut.h"
#include "reduce/moves.h"
#include "reduce/windows.h"

namespace biopsy {
namespace {

using Kind = Failure::Kind;
using Result = std::expected<Found, NothingToReduce>;

std::unexpected<NothingToReduce> does_not_fail(std::string statement) {
  return std::unexpected(NothingToReduce{.statement = std::move(statement)});
}

std::unexpected<NothingToReduce> undecided(std::string statement) {
  return std::unexpected(NothingToReduce{ReduceReport::Outcome::kUndecided, std::move(statement)});
}

constexpr std::string_view kNeverAgain =
    "The model failed once, and then passed 20 times, so it cannot be reduced. A race shows more often on an idle "
    "machine, or with more threads.";

/// False if the case does not fail again.
bool measure_failure_rate(Search& search, const Case& subject) {
  const int failures = search.count_failures(subject, Search::kRunsForRate);
  if (failures > 0 && failures < Search::kRunsForRate) {
    search.expect_failure_rate(static_cast<double>(failures) / Search::kRunsForRate);
  }
  return failures > 0;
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

class Preflight {
 public:
  Preflight(Search& search, const std::vector<Case>& samples, Criterion open, const ReduceOptions& options,
            bool has_generated_inputs)
      : search_(search),
        samples_(samples),
        open_(std::move(open)),
        options_(options),
        has_generated_inputs_(has_generated_inputs && !graph().required_inputs().empty()) {}

  Result run() && {
    const bool is_rough = is_large(graph()) && !runner().is_command() && !open_.slower_than;
    Finding whole = is_rough ? glance_at_whole() : look_at_whole();
    if (is_rough && whole.judgement.is_same() && !rejects_generated_inputs(whole.judgement)) {
      if (const std::optional<Finding> window = look_for_window(whole)) return start_on_window(*window, whole);
      whole = look_at_whole();
    }
    if (!whole.judgement.is_same()) return look_further(whole);
    if (rejects_generated_inputs(whole.judgement)) {
      return undecided(fmt::format(
          "It cannot be told whether the model fails: the runner and the reference both reject the inputs that biopsy "
          "generated, which may not suit it ({}). Give real ones with --inputs.",
          quote(whole.judgement.failure->message)));
    }
    if (const std::optional<Finding> node = look_behind(whole)) return start_on(*node);
    Result found = start_on(whole);
    if (found || whole.judgement.failure->kind != Kind::kMismatch) return found;
    // A race that the whole model has shown only once may show more readily in its node.
    Result in_part = look_at_parts(whole.judgement);
    return in_part ? in_part : found;
  }

 private:
  const Graph& graph() const { return samples_[0].graph; }
  const RunnerSpec& runner() const { return samples_[0].runner; }
  bool is_reference_chosen() const { return !options_.failure.reference.empty() || !options_.expected.empty(); }

  Finding look_at_whole() {
    constexpr uint64_t kTries = 5;  // A failure that shows one time in two is missed once in 32 searches.
    constexpr uint64_t kTriesForRace = 40;
    search_.set_stage("confirming the failure");
    Finding whole = {.criterion = open_};
    std::vector<double> first_errors;
    uint64_t most = std::max<uint64_t>(kTries, samples_.size());
    for (uint64_t tries = 0; tries < most; ++tries) {
      const size_t sample = tries % samples_.size();
      whole.subject = samples_[sample];
      whole.judgement = search_.check(whole.subject, open_, tries / samples_.size());
      whole.has_passed = tries >= samples_.size();
      if (whole.judgement.verdict == Verdict::kInvalid) fail("{}.", whole.judgement.remark);
      if (whole.judgement.is_same()) break;
      if (!whole.has_passed) first_errors.push_back(whole.judgement.tolerance_used);
      // Results that vary, however slightly, come from threads that may now and then do worse.
      if (whole.judgement.tolerance_used != first_errors[sample]) most = std::max(most, kTriesForRace);
    }
    return whole;
  }

  /// For a large model: each sample once, against the fixed tolerance.
  Finding glance_at_whole() {
    search_.set_stage("confirming the failure");
    Finding whole = {.criterion = open_};
    whole.criterion.is_rough = true;
    for (const Case& sample : samples_) {
      whole.subject = sample;
      whole.judgement = search_.check(sample, whole.criterion);
      if (whole.judgement.verdict == Verdict::kInvalid) fail("{}.", whole.judgement.remark);
      if (whole.judgement.is_same()) break;
      glances_.push_back({whole.judgement.actual, whole.judgement.expected, /*is_rough=*/true});
    }
    // So that the reference need not run on the whole again.
    add_outputs(graph(), whole.judgement.expected, whole.subject.values);
    whole.criterion.trusts_recording = !whole.judgement.expected.empty();
    return whole;
  }

  std::optional<Finding> look_for_window(const Finding& whole) {
    const Kind kind = whole.judgement.failure->kind;
    // A window has no state of its own, and its outputs may hold infinity by design.
    if (kind == Kind::kHang || kind == Kind::kNonFinite || declares_state(Dataflow(graph()))) return std::nullopt;
    if (whole.judgement.reference_ran && is_second_opinion(*open_.reference, *graph().format)) return std::nullopt;
    return find_failing_window(search_, whole, open_);
  }

  Result start_on_window(const Finding& window, const Finding& whole) {
    Result found = start_on(window);
    if (!found) return found;
    found->is_whole_model = true;
    found->whole = Found{whole.subject, whole.judgement, whole.criterion}.patient();
    found->whole->target.trusts_recording = whole.criterion.trusts_recording;
    return found;
  }

  bool rejects_generated_inputs(const Judgement& first) const {
    const auto is_refusal = [](const std::optional<Failure>& failure) {
      return failure && failure->kind == Kind::kError && failure->phase == "run";
    };
    return has_generated_inputs_ && is_refusal(first.failure) && is_refusal(first.reference_failure);
  }

  /// A node that explains the whole model's failure, where the search would not come down to it.
  std::optional<Finding> look_behind(const Finding& whole) {
    const Judgement& first = whole.judgement;
    if (!first.reference_ran) return std::nullopt;
    const bool is_independent = is_second_opinion(*open_.reference, *graph().format);
    // An interpreter is too slow to judge one large cut after the other.
    if (first.failure->kind == Kind::kMismatch && is_independent) {
      return Looks(search_, whole.subject, open_).at_nodes(*open_.reference, /*is_trusted=*/true);
    }
    // A NaN that both sides give may come from a kernel that they share.
    if (first.failure->kind != Kind::kNonFinite || is_reference_chosen() || first.suspects.empty()) return std::nullopt;
    const auto opinion = start_second_opinion(search_.executor(), runner(), *graph().format);
    if (!opinion) return std::nullopt;
    auto finding = Looks(search_, whole.subject, open_).at_nodes(*opinion, /*is_trusted=*/false, first.suspects[0]);
    return finding && finding->changes_outputs != false ? finding : std::nullopt;
  }

  Result look_further(const Finding& whole) {
    if (runner().is_command() || open_.slower_than) return look_at_parts(whole.judgement);
    const std::span<const Case> samples = samples_.size() == 1 ? std::span(&whole.subject, 1) : std::span(samples_);
    auto later = look_at_later_runs(search_, samples, whole.criterion);
    if (later && whole.criterion.is_rough) later = look_at_later_runs(search_, samples_, open_);
    if (later) return start_on(*later);
    Result result = look_at_parts(whole.judgement);
    if (result) return result;
    std::vector<std::string>& details = result.error().details;
    details.insert(details.begin(), later.error());
    if (const Placement placement = find_placement(search_.executor(), samples_[0], open_.timeout_seconds);
        !placement.empty()) {
      details.push_back(describe(placement));
      for (const std::string& idle : idle_providers(placement)) result.error().statement += " But " + idle + ".";
    }
    return result;
  }

  Result look_at_parts(const Judgement& whole) {
    NothingToReduce nothing = {.statement = "The model does not fail: " + whole.remark + "."};
    if (whole.remark.empty()) {
      const std::string agreement = open_.reference ? " that agree with " + open_.reference->to_string() : "";
      nothing.statement =
          fmt::format("The model does not fail: {} gives finite outputs{}.", runner().to_string(), agreement);
    }
    if (!open_.reference || open_.slower_than) return std::unexpected(with_advice(std::move(nothing)));
    constexpr size_t kMostSamples = 8;  // Each is a recording of the whole model.
    for (size_t i = 0; i < std::min(samples_.size(), kMostSamples); ++i) {
      Looks looks(search_, samples_[i], open_);
      if (i < glances_.size()) looks.set_passed_run(glances_[i]);
      if (const std::optional<Finding> finding = looks.at_everything(is_reference_chosen())) return start_on(*finding);
      if (nothing.hint) continue;
      nothing.details = looks.account();
      if (looks.hint()) add_hint(*looks.hint(), nothing);
    }
    if (samples_.size() > kMostSamples) {
      nothing.details.push_back(fmt::format("Its parts were judged on the first {} samples only.", kMostSamples));
    }
    return std::unexpected(with_advice(std::move(nothing)));
  }

  void add_hint(const Finding& hint, NothingToReduce& nothing) const {
    const std::string opinion = hint.criterion.reference->to_string();
    nothing.statement = fmt::format(
        "No failure is certain, but there is a hint: by itself, {} gives other results with {} than with {}. The "
        "latter cannot be relied on for this operator, so either may be wrong.",
        hint.name, runner().to_string(), opinion);
    const std::string command = options_.command.empty() ? "the same command with" : options_.command;
    nothing.hint = {hint.name, fmt::format("{} --reference {}", command, opinion)};
  }

  NothingToReduce with_advice(NothingToReduce nothing) const {
    if (runner().is_command()) return nothing;
    if (has_generated_inputs_) nothing.statement += " Its inputs were generated; give the real ones with --inputs.";
    if (options_.expected.empty() && !open_.slower_than) {
      nothing.details.emplace_back("If you have outputs that you hold to be right, give them with --expected.");
    }
    return nothing;
  }

  Result start_on(const Finding& finding) {
    const Case& subject = finding.subject;
    const bool is_whole = !subject.file.empty();
    search_.set_stage("confirming the failure");
    search_.aim(locked_on(finding.criterion, finding.judgement));
    if (finding.judgement.failure->kind == Kind::kHang) {
      Recorder recorder = search_.recorder();
      recorder.timeout_seconds = std::max(finding.judgement.seconds, 1.0);
      search_.set_recorder(recorder);
    }
    const bool is_steady = !finding.has_passed && (!is_whole || search_.count_failures(subject, 1) == 1);
    if (!is_steady && !measure_failure_rate(search_, subject)) return undecided(std::string(kNeverAgain));
    return Found{subject,  finding.judgement,     finding.criterion, finding.changes_outputs,
                 is_whole, !finding.nodes.empty()};
  }

  Search& search_;
  const std::vector<Case>& samples_;
  Criterion open_;
  const ReduceOptions& options_;
  bool has_generated_inputs_;
  std::vector<PassedRun> glances_;  // By sample.
};

}  // namespace

Patient Found::patient() const {
  Patient patient = {subject, locked_on(open, first)};
  patient.target.timeout_seconds = open.timeout_seconds;
  return patient;
}

std::expected<Criterion, NothingToReduce> trusted_criterion(Search& search, const std::vector<Case>& samples,
                                                            const Criterion& open, const ReduceOptions& options) {
  if (options.expected.empty()) return open;
  const std::vector<Arrays> expected = read_expected(options.expected, samples[0].graph, samples.size());
  const auto trusted = reference_that_gives(search, samples, expected, open, !options.failure.reference.empty());
  if (!trusted) return undecided(trusted.error());
  return *trusted;
}

Result confirm_failure(Search& search, const std::vector<Case>& samples, Criterion open, const ReduceOptions& options,
                       bool has_generated_inputs) {
  return Preflight(search, samples, std::move(open), options, has_generated_inputs).run();
}

Result preflight(Search& search, const std::vector<Case>& samples, Criterion open, const ReduceOptions& options,
                 bool has_generated_inputs) {
  Result found = confirm_failure(search, samples, std::move(open), options, has_generated_inputs);
  if (!found || accept_rewritten(search, found->subject)) return found;
  if (search.failure_rate() == 1) {
    if (!measure_failure_rate(search, found->subject)) return undecided(std::string(kNeverAgain));
    if (accept_rewritten(search, found->subject)) return found;
  }
  // How often a race shows changes with the load on the machine.
  const std::optional<Case> whole = rewritten(found->subject, std::nullopt, search.recorder().seed);
  if (search.failure_rate() < 1 || found->subject.file.empty()) {
    if (whole && search.accepts_in_the_end(*whole)) return found;
    return undecided(fmt::format(
        "The model fails now and then ({} {}), but too rarely to be reduced. A race shows more often on an idle "
        "machine, or with more threads.",
        samples[0].runner.to_string(), describe(*found->first.failure)));
  }
  return does_not_fail(
      "The file fails, but the same model passes once biopsy has written it again. The failure depends on how the "
      "file is laid out or where it lies, so no smaller model can show it.");
}

}  // namespace biopsy
