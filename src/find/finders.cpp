#include "find/finders.h"

#include <fmt/format.h>

#include <array>

#include "base/error.h"
#include "base/text.h"
#include "data/state.h"
#include "exec/sample_loading.h"
#include "find/controls.h"
#include "find/costly.h"
#include "find/later_runs.h"
#include "find/samples_ahead.h"
#include "find/whose_error.h"
#include "find/windows.h"
#include "oracle/cost_ratio.h"

namespace biopsy {
namespace {

using Kind = Failure::Kind;

/// In the order in which they are tried. To add a finder, write such a function and list it here.
constexpr std::array kPartFinders = {find_with_exact_operands, find_around_unsteady_nodes, find_in_quantized_groups,
                                     find_in_nodes, find_in_rewrites};

bool is_refusal(const std::optional<Failure>& failure) {
  return failure && failure->kind == Kind::kError && failure->phase == "run";
}

/// A failure that is gone when it is asked for again may have been the machine's.
Answer unless_gone(Fails fails) {
  if (fails.failure_rate > 0) return fails;
  return Unknown{fmt::format(
      "The model failed once, and then passed {} times, so it cannot be reduced. A race shows more often on an idle "
      "machine, or with more threads.",
      Checker::kRunsForRate)};
}

/// For a sample on which the runner has not failed, but the reference has.
Unknown for_want_of_reference(const Question& question, const Judgement& seen) {
  const std::string advice =
      seen.reference_failure ? advice_on_reference(question.subject, *question.other_side(), *seen.reference_failure)
                             : "Name another reference with --reference, or allow more time with --timeout.";
  return {fmt::format("It cannot be told whether the model fails: {}. {}", seen.remark, advice)};
}

/// A converter may refuse a model that is broken as it is, or pass it on. A crash or a hang of its own is its fault
/// all the same.
std::optional<Unknown> excuse_for_converter(const Question& question, const Judgement& seen) {
  const Side& side = question.subject.runner;
  const Failure& failure = *seen.failure;
  if (failure.phase == "convert" && failure.kind != Failure::Kind::kError) return std::nullopt;
  if (!side.converters.empty() && seen.reference_failure) {
    return Unknown{fmt::format(
        "It cannot be told whether a converter is at fault, since the model as it is {} ({}). Reduce that without "
        "--convert, or name a --reference that runs it.",
        describe(*seen.reference_failure), quote(seen.reference_failure->message))};
  }
  const bool converts = !side.converters.empty() || (side.builtin && side.builtin->declared != nullptr);
  const Graph& graph = question.subject.graph;
  const std::string lapse = converts && failure.kind != Failure::Kind::kMismatch ? graph.format->lapse_in(graph) : "";
  if (lapse.empty()) return std::nullopt;
  return Unknown{fmt::format("{} {} ({}), but that may be the model's fault: {}. Mend that, and try again.",
                             side.shareable(), describe(failure), quote(failure.message), lapse)};
}

Question with_guessed_tolerance(Question question) {
  if (Reference* reference = question.reference()) reference->closeness.rounding = Closeness::Rounding::kGuessed;
  return question;
}

class Finder {
 public:
  Finder(Checker& checker, const Inquiry& inquiry)
      : checker_(checker),
        inquiry_(inquiry),
        open_(inquiry.open),
        samples_(inquiry.samples),
        findings_(samples_[0].graph),
        wholes_(samples_.size()) {}

  Findings run() && {
    if (find_in_whole()) return std::move(findings_);
    if (seeks_cost(open_)) return find_in_profile();
    const bool is_of_numbers = open_.reference() != nullptr;
    if (!is_of_numbers && !std::holds_alternative<NoOracle>(open_.oracle)) return std::move(findings_);
    // Nothing vouches for the inputs of a sample that both sides reject.
    if (std::ranges::any_of(wholes_, &Judgement::is_same) && inquiry_.has_generated_inputs) return std::move(findings_);
    Answer later = repeats_exactly_ ? right_in_a_row(2) : find_in_later_runs(checker_, open_, samples_, passed_);
    if (const auto* fails = std::get_if<Fails>(&later)) control_runner(checker_, fails->target(), samples_[0]);
    if (findings_.add(std::move(later))) return std::move(findings_);
    if (is_of_numbers) find_in_all_parts();
    if (is_of_numbers && inquiry_.notices_costs && !findings_.has_failure())
      findings_.add(Passes{.high_cost = notice_cost(checker_, open_.about(samples_[0]), wholes_[0])});
    return std::move(findings_);
  }

 private:
  bool is_large() const { return checker_.executor().is_large(samples_[0].graph); }
  RecordedModel recorded(size_t sample) const {
    return {checker_, open_.about(samples_[sample]), wholes_[sample], &inquiry_.witnesses};
  }

  void find_in_all_parts() {
    std::optional<Executor::KeepLoaded> keep_loaded;
    for (size_t i = 0; i < samples_.size() && !findings_.has_failure(); ++i) {
      if (i == 1) keep_loaded.emplace(checker_.executor(), samples_[0].graph);
      find_in_parts(checker_, recorded(i), i, findings_);
    }
  }

  /// On the first sample that is past the ratio, or else on the slowest.
  Findings find_in_profile() {
    const auto chosen = std::ranges::max_element(wholes_, {}, [](const Judgement& seen) {
      return std::pair(seen.is_same(), seen.is_same() ? 0 : seen.costs.run_seconds);
    });
    const size_t sample = chosen - wholes_.begin();
    const Question whole = open_.about(samples_[sample]);
    if (chosen->reference_ran) findings_.add(find_cost(checker_, whole, *chosen, profile(checker_, whole)), sample);
    return std::move(findings_);
  }

  std::optional<SamplesAhead> samples_ahead() const {
    const Reference* reference = open_.reference();
    if (samples_.size() <= kFreshSamples || reference == nullptr || reference->exposes_values || is_large())
      return std::nullopt;
    return SamplesAhead(
        checker_.executor(), {samples_[0], samples_[0].on(reference->side)},
        [this](size_t /*side*/, size_t sample) { return samples_[sample].values; }, samples_.size(),
        open_.timeout.seconds);
  }

  /// The last load of the only sample also serves for a later run.
  Judgement ask(const Question& question, uint64_t repeat, bool is_last) {
    const bool runs_twice = is_last && samples_.size() == 1 && !seeks_cost(open_) &&
                            checker_.executor().is_plain(samples_[0].runner) &&
                            !declares_state(Dataflow(samples_[0].graph));
    Judgement seen = checker_.ask(question, repeat, runs_twice);
    repeats_exactly_ = seen.repeats_exactly;
    return seen;
  }

  bool find_in_whole() {
    constexpr size_t kTries = 5;  // A failure that shows one time in two is missed once in 32 searches.
    constexpr size_t kTriesForRace = 40;
    checker_.set_stage("confirming the failure");
    const size_t count = samples_.size();
    size_t most = is_large() || seeks_cost(open_) ? count : std::max(kTries, count);
    SampleLoading loading(checker_.executor(), samples_[0].graph);
    std::optional<SamplesAhead> ahead = samples_ahead();
    for (size_t tries = 0; tries < most; ++tries) {
      const size_t sample = tries % count;
      if (tries == count || seeks_cost(open_)) loading.give_up();
      loading.turn_to(samples_[sample].values);
      const Question question = open_.about(samples_[sample]);
      std::optional<Judgement> screened;
      if (const auto outputs = ahead && tries < count ? ahead->take(sample) : std::nullopt) {
        screened = checker_.ask_with(question, outputs->actual, outputs->expected);
      } else if (tries < count && is_large() && screen(sample, screened)) {
        return true;
      }
      Judgement seen = screened ? std::move(*screened) : ask(question, tries / count, /*is_last=*/tries + 1 == most);
      if (seen.verdict == Verdict::kInvalid) fail("{}.", seen.remark);
      // Results that vary, however slightly, come from threads that may now and then do worse.
      const bool varies = tries >= count && !seen.is_same() && !wholes_[sample].is_same() &&
                          seen.tolerance_used != wholes_[sample].tolerance_used;
      if (varies) most = std::max(most, kTriesForRace);
      if (checker_.executor().builds().is_slow() && !seen.is_same()) most = std::min(most, std::max(count, tries + 1));
      if (tries < count) keep(sample, seen);
      if (tries >= count && sample < passed_.size() && passed_[sample] != content_hash(seen.actual))
        checker_.keep_cores_free();
      if (seen.is_same()) loading.give_up();
      if (!seen.is_same()) {
        findings_.add(judged_by(question, seen), sample);
        if (seen.reference_failure || seen.verdict == Verdict::kUnknown)
          findings_.add(for_want_of_reference(question, seen));
        if (!seen.reference_failure && !seen.remark.empty()) findings_.add(Passes{.notes = {as_sentence(seen.remark)}});
      } else if (is_cost(*seen.failure)) {
        findings_.add(judged_by(question, seen), sample);
        return false;
      } else if (inquiry_.has_generated_inputs && is_refusal(seen.failure) && is_refusal(seen.reference_failure)) {
        return findings_.add(
            Unknown{fmt::format("It cannot be told whether the model fails: the runner and the reference both reject "
                                "the inputs that biopsy "
                                "generated, which may not suit it ({}). Give real ones with --inputs.",
                                quote(seen.failure->message))});
      } else if (std::optional<Unknown> excuse = excuse_for_converter(question, seen)) {
        return findings_.add(std::move(*excuse));
      } else if (walk_if_values_are_large(question, seen, sample) ||
                 findings_.add(confirm({question, std::move(seen)}, sample, /*has_passed=*/tries >= count), sample)) {
        return true;
      } else if (tries < count) {
        most = std::max(most, tries + count + 1);  // What has come and gone may have hidden a steady failure.
      }
    }
    if (const auto remark = remark_on_slow_loading(checker_.executor())) findings_.add(Passes{.notes = {*remark}});
    if (is_large() && !seeks_cost(open_))
      findings_.add(Passes{
          .notes = {"Being large, it was loaded once for each sample, so a rare failure is more easily missed."}});
    return false;
  }

  static std::string as_sentence(std::string remark) {
    remark[0] = static_cast<char>(std::toupper(remark[0]));
    return remark + ".";
  }

  /// Its outputs spare later runs, but they keep files open.
  void keep(size_t sample, Judgement seen) {
    if (sample < kMostSamplesInOrder) passed_.push_back(seen.verdict == Verdict::kPass ? content_hash(seen.actual) : 0);
    if (sample >= (is_large() ? kMostSamplesInOrder : kFreshSamples)) seen.actual = seen.expected = {};
    if (sample >= kFreshSamples) seen.outputs.clear();
    wholes_[sample] = std::move(seen);
  }

  /// Measuring noise copies the weights, so a guessed tolerance goes first, and a suspicion is followed through the
  /// model's windows. True if one fails. A pass is judged again in full, and is `passed` only then.
  bool screen(size_t sample, std::optional<Judgement>& passed) {
    if (!can_walk()) return false;
    const Question exact = open_.about(samples_[sample]);
    Fails suspected = {with_guessed_tolerance(exact)};
    const Judgement& seen = suspected.judgement = ask(suspected.question, 0, /*is_last=*/true);
    if (!seen.is_same()) {
      if (seen.expected.empty()) return false;
      passed = checker_.judge_outputs(exact, {.outputs = seen.actual}, Outcome{.outputs = seen.expected});
      if (passed->verdict != Verdict::kPass || passed->outputs.size() < seen.outputs.size()) passed.reset();
      return false;
    }
    if (inquiry_.has_generated_inputs && is_refusal(seen.failure) && is_refusal(seen.reference_failure)) return false;
    return !excuse_for_converter(exact, seen) && walk(suspected, sample);
  }

  bool can_walk() const {
    return open_.other_side() != nullptr ? open_.reference() != nullptr : !samples_[0].runner.is_command();
  }

  /// A search would begin by recording them all.
  bool walk_if_values_are_large(const Question& whole, const Judgement& seen, size_t sample) {
    return !is_large() && can_walk() && !precision_of(whole).is_reduced() && has_large_values(whole.subject) &&
           walk({with_guessed_tolerance(whole), seen}, sample);
  }

  /// True if a window fails by itself.
  bool walk(const Fails& suspected, size_t sample) {
    const Judgement& seen = suspected.judgement;
    std::optional<Fails> window = find_failing_window(checker_, suspected, open_);
    if (!window) return false;
    control_runner(checker_, window->target(), samples_[sample]);
    Case& whole = window->whole.emplace(suspected.unhurried_target()).subject;
    if (!seen.expected.empty()) {  // So that the reference need not run on the whole again.
      add_outputs(whole.graph, seen.expected, whole.values);
      whole.recorded_by = open_.other_side()->identity();
    }
    findings_.add(judged_by(open_.about(samples_[sample]), seen));
    return findings_.add(std::move(*window), sample);
  }

  Answer confirm(Fails whole, size_t sample, bool has_passed) {
    whole.changes_outputs = true;
    if (std::optional<Fails> node = node_behind(whole, sample)) {
      findings_.add(judged_by(whole.question, whole.judgement));
      return unless_gone(std::move(*node));
    }
    whole.question.timeout.early_stop = early_stop_for(checker_.executor(), whole.question, whole.judgement);
    const Question target = whole.target();
    control_runner(checker_, target, samples_[sample]);
    checker_.set_stage("confirming the failure");
    if (has_passed || !checker_.ask(target).is_same()) whole.failure_rate = checker_.measure_failure_rate(target);
    return unless_gone(std::move(whole));
  }

  /// A node that explains the whole model's failure, where a search would not come down to it.
  std::optional<Fails> node_behind(const Fails& whole, size_t sample) const {
    const Judgement& seen = whole.judgement;
    if (!seen.reference_ran || open_.reference() == nullptr) return std::nullopt;
    // On a device, rounding may have a share in the difference, and a search could end with only that.
    if (seen.failure->kind == Kind::kMismatch && precision_of(whole.question).is_reduced()) {
      Answer answer = find_with_exact_operands(checker_, recorded(sample));
      if (Fails* node = std::get_if<Fails>(&answer)) return std::move(*node);
    }
    // An interpreter is too slow to judge one large cut after the other.
    const bool is_slow =
        seen.failure->kind == Kind::kMismatch && is_interpreter(*open_.other_side(), *samples_[0].graph.format);
    // A NaN that both sides give may come from a kernel that they share.
    const bool is_shared =
        seen.failure->kind == Kind::kNonFinite && !inquiry_.witnesses.is_reference_chosen() && !seen.suspects.empty();
    if (!is_slow && !is_shared) return std::nullopt;
    Answer answer =
        find_in_nodes_up_to(checker_, recorded(sample), is_shared ? std::optional(seen.suspects[0]) : std::nullopt);
    Fails* node = std::get_if<Fails>(&answer);
    return node != nullptr && (is_slow || node->changes_outputs != false) ? std::optional(std::move(*node))
                                                                          : std::nullopt;
  }

  Checker& checker_;
  const Inquiry& inquiry_;
  const Question& open_;
  const std::vector<Case>& samples_;
  Findings findings_;
  std::vector<Judgement> wholes_;  // By sample.
  std::vector<uint64_t> passed_;   // For `find_in_later_runs`.
  bool repeats_exactly_ = false;
};

}  // namespace

Findings find_failure(Checker& checker, const Inquiry& inquiry) { return Finder(checker, inquiry).run(); }

bool find_in_parts(Checker& checker, const RecordedModel& model, size_t sample, Findings& findings) {
  for (const auto find : kPartFinders) {
    Answer answer = find(checker, model);
    if (auto* fails = std::get_if<Fails>(&answer)) answer = unless_gone(Fails(std::move(*fails)));
    if (findings.add(std::move(answer), sample)) return true;
  }
  return false;
}

}  // namespace biopsy
