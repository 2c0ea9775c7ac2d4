#include "commands/reduction.h"

#include "anonymize/weights.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "commands/preflight.h"
#include "explain/cure.h"
#include "explain/guilt.h"
#include "find/controls.h"
#include "find/sharpen.h"
#include "find/whose_error.h"
#include "oracle/cost_ratio.h"
#include "reduce/moves.h"

namespace biopsy {

Reduction::Reduction(Job& job) : job_(job), options_(job.options), search_(job.search), report_(job.blank_report()) {
  job_.begin_failure();
  search_.set_recorder(job_.setup.recorder);
  job_.apply_budget();
}

std::optional<ReduceReport> Reduction::find_failure() {
  return unless_out_of_budget([&]() -> std::optional<ReduceReport> {
    learn_precisions(search_, job_.setup, job_.original, report_);
    const std::vector<Case> samples = job_.whole_cases();
    if (!settle_reference(search_, job_.setup, samples, options_, report_))
      return end(report_.outcome, report_.statement);
    return look_at(samples, job_.inputs.are_guessed);
  });
}

std::optional<ReduceReport> Reduction::find_failure_in(const std::vector<Case>& samples, bool has_generated_inputs) {
  is_in_a_part_ = true;
  return unless_out_of_budget([&] { return look_at(samples, has_generated_inputs); });
}

std::optional<ReduceReport> Reduction::unless_out_of_budget(const std::function<std::optional<ReduceReport>()>& look) {
  try {
    if (auto ending = look()) return ending;
  } catch (const OutOfBudget&) {
    return run_out("before it was known whether there is a bug to reduce");
  }
  job_.folder.take_over();
  report_.private_folder = job_.folder.path();
  return std::nullopt;
}

std::optional<ReduceReport> Reduction::look_at(const std::vector<Case>& samples, bool has_generated_inputs) {
  samples_ = samples;
  has_generated_inputs_ = has_generated_inputs;
  const Inquiry inquiry = {job_.setup.open, samples, *job_.setup.witnesses, has_generated_inputs};
  std::optional<Fails> found = aim_at_failure(search_, inquiry, options_, report_);
  if (!found) return end(report_.outcome, report_.statement);
  found_ = std::move(*found);
  const bool is_refusal = report_.failure.kind == Failure::Kind::kError && report_.failure.phase == "run";
  if (report_.failure.kind == Failure::Kind::kMismatch || is_refusal) job_.setup.witnesses->warm_up();
  // The folder can say so only by its own names.
  if (const std::string contradiction = contradiction_in(found_.question.subject); is_refusal && !contradiction.empty())
    job_.setup.warnings.push_back(contradiction);
  const bool has_parts = job_.original.node_count() > 1 || job_.original.constant_bytes() > 0;
  if (const auto& why = job_.setup.why_no_parts; why && has_parts && report_.failure.kind == Failure::Kind::kMismatch) {
    return end(Ending::kUndecided, why->reason);
  }
  job_.apply_budget();
  if (const auto unknown = accept_as_rewritten(search_, found_)) return end(Ending::kUndecided, unknown->reason);
  if (report_.failure.kind == Failure::Kind::kCheck) control_command(search_);
  if (is_drift(search_, found_, report_)) return end(report_.outcome, report_.statement);
  return std::nullopt;
}

/// Where the reference fails too, the recording ends at a suspect.
std::vector<Key> Reduction::where_recording_ends() {
  const Case& base = search_.base();
  if (base.fully_recorded || !search_.recorder().can_run() || base.runner.is_command()) return {};
  for (const NodeId id : search_.flow().topological_order(kMainRegion)) {
    const Node& node = base.graph.nodes[id];
    if (node.output(0) != kNone && !known_value(base.graph.values[node.output(0)], base.values)) return {node.key};
  }
  return {};
}

void Reduction::shrink_structure() {
  job_.within_budget([&] {
    if (const std::vector<Key> nodes = search_.journal().head_start(); !nodes.empty()) {
      search_.accepts(moves::keep_nodes(search_, nodes));
    }
    const std::vector<Key>& suspects = found_.judgement.suspects;
    moves::reduce_structure(search_, suspects.empty() ? where_recording_ends() : suspects);
    while (move_towards_the_cause(search_, *found_.judgement.failure)) moves::reduce_structure(search_, {});
    if (!job_.setup.witnesses->is_reference_chosen()) turn_to_witness(search_, *job_.setup.witnesses);
    if (!seeks_cost(search_.target())) return;
    // Removing nodes has made the cost plainer, or taken it to the edge.
    const Question asked = at_asked_ratio(search_.target().about(search_.best()));
    if (const Judgement seen = search_.ask(asked); seen.is_same()) search_.adjust(locked_on(asked, seen));
  });
}

std::optional<ReduceReport> Reduction::shrink() {
  shrink_structure();
  if (job_.setup.witnesses->is_reference_chosen()) return std::nullopt;
  Review review;
  job_.within_budget([&] { review = review_reference(); });
  if (review.result != Review::Result::kRunnerIsRight) return std::nullopt;
  if (auto ending = look_again_with(review.witness)) return ending;
  shrink_structure();
  return std::nullopt;
}

Review Reduction::review_reference() {
  Witnesses& witnesses = *job_.setup.witnesses;
  const Question target = search_.target().about(search_.best());
  if (target.reference() == nullptr || is_witness(*target.other_side())) return {};
  search_.set_stage("asking a witness");
  Review review = biopsy::review_reference(search_, witnesses, target);
  if (review.result == Review::Result::kBothAreWrong && !witnesses.is_reference_chosen())
    search_.start_over(put_to(review.witness, target));
  return review;
}

bool Reduction::is_witness(const Side& side) const {
  const Side* usual = job_.setup.open.other_side();
  const bool is_usual = usual != nullptr && usual->identity() == side.identity();
  if (is_usual && (job_.setup.witnesses->is_reference_chosen() || !side.may_abstain())) return false;
  return job_.setup.witnesses->find(side) != nullptr;
}

std::optional<ReduceReport> Reduction::look_again_with(const Side& witness) {
  Setup& setup = job_.setup;
  std::set<std::string> operators;
  for (const Node& node : search_.best().graph.nodes) {
    if (!search_.best().graph.is_constant(node)) operators.insert(printable(node.op));
  }
  const std::string finding = fmt::format(
      "The usual reference, {0}, differs from the runner on {1}, and {2} shows that it is the one that is wrong. To "
      "report that, give it as --runner.",
      setup.open.other_side()->to_string(), list_of(std::vector(operators.begin(), operators.end())),
      witness.to_string());
  setup.open.oracle = put_to(witness, setup.open).oracle;
  setup.recorder.runner = setup.runner();
  job_.begin_failure();
  search_.set_recorder(setup.recorder);
  report_ = job_.blank_report();
  auto ending = unless_out_of_budget([&] { return look_at(std::vector(samples_), has_generated_inputs_); });
  (ending ? ending->details : setup.warnings).push_back(finding);
  return ending;
}

std::expected<std::vector<std::string>, std::string> Reduction::gather_testimony() {
  Witnesses& witnesses = *job_.setup.witnesses;
  if (search_.target().seeks(Failure::Kind::kError) && report_.failure.phase == "run" &&
      search_.best().runner.converters.empty()) {
    const std::string cause = whose_error(search_, witnesses, search_.target().about(search_.best()));
    return cause.empty() ? Names{} : Names{cause};
  }
  if (!search_.target().seeks(Failure::Kind::kMismatch) || search_.target().reference() == nullptr) return {};
  const Review review = review_reference();
  if (review.result == Review::Result::kRunnerIsRight && !witnesses.is_reference_chosen())
    return std::unexpected("on the new data, " + review.witness.to_string() + " sides with the runner");
  const Question target = search_.target().about(search_.best());
  if (!is_witness(*target.other_side())) {
    return review.result == Review::Result::kUnheard ? Names{} : Names{describe(review)};
  }
  search_.set_stage("hearing the witnesses");
  const Hearing hearing = hear(search_, witnesses, target, /*in_full=*/true);
  if (!hearing.is_verdict) return std::unexpected("the witnesses no longer agree on it");
  return describe(hearing, search_.executor(), target.subject.runner);
}

Reduction::Result Reduction::finish(const Path& folder, const Path& best) {
  // A check may turn out to be flaky or noisy only late. That calls for another round, with repeated checks.
  constexpr int kMostRounds = 3;
  where_best_is_ = fmt::format("The smallest failing model is in {}.", best.string());
  if (job_.is_closing() && job_.is_behind()) return {fall_short()};
  for (int round = 1;; ++round) {
    const size_t reduced = search_.depth();
    const auto result = anonymize_and_ship(folder);
    if (result) return *result;
    if (round == kMostRounds || job_.is_closing()) {
      return {end(Ending::kUndecided,
                  fmt::format("The reduced model does not hold up: {}. {}", result.error(), where_best_is_))};
    }
    search_.roll_back(reduced);
    job_.apply_budget();
    if (Question target = search_.target(); std::exchange(target.timeout.early_stop, std::nullopt)) {
      search_.adjust(std::move(target));
      search_.roll_back(1);
    } else {
      job_.within_budget([&] { search_.recover(); });
    }
    shrink_structure();
  }
}

/// Where the budget runs out midway, it starts again among the closing checks; the journal has the first answers.
std::expected<moves::Anonymization, moves::Lost> Reduction::anonymize() {
  const bool keeps_opaque = options_.allow_original_data && options_.opaque == OpaquePolicy::kRefuse;
  const OpaquePolicy opaque = keeps_opaque ? OpaquePolicy::kKeep : options_.opaque;
  const size_t before = search_.depth();
  std::expected<moves::Anonymization, moves::Lost> result;
  if (job_.within_budget([&] { result = moves::anonymize(search_, opaque); })) return result;
  search_.roll_back(before);
  return moves::anonymize(search_, opaque);
}

/// The folder is whole without a cause, so neither the budget nor a runner that cannot tell holds it up.
Cause Reduction::name_cause() {
  if (search_.best().runner.is_command()) return {};
  if (job_.is_closing()) return {.kind = Cause::Kind::kOutOfBudget};
  try {
    const Question target = search_.target().about(search_.best());
    return find_cause(search_, target, variations_of_guilty_part(search_, target, report_.failure),
                      found_.whole ? *found_.whole : found_.unhurried_target());
  } catch (const OutOfBudget&) {
    return {.kind = Cause::Kind::kOutOfBudget};
  } catch (const Error& error) {
    job_.setup.warnings.push_back(fmt::format("the cause was not looked for: {}", error.what()));
    return {};
  }
}

bool Reduction::outlasts_longer_limit() {
  Question question = search_.target().about(search_.best());
  std::optional<EarlyStop>& stop = question.timeout.early_stop;
  if (!stop) return true;
  stop->scale = EarlyStop::kShippedScale;
  // Without a reference, a hang differs from much work only in that these nodes took most of the original's limit.
  if (question.other_side() == nullptr || question.timeout.is_users) {
    stop.reset();
    if (!question.timeout.is_users) question.timeout.seconds /= 2;
  }
  bool outlasts = true;  // The folder's own checks are still to come.
  job_.within_budget([&] { outlasts = search_.settle(question).is_same(); });
  return outlasts;
}

bool Reduction::shrink_sizes(std::optional<moves::Anonymization>& anonymization) {
  const size_t unshrunk = search_.depth();
  const bool shows_earlier_sizes = anonymization && anonymization->shows_earlier_sizes;
  const Question target = search_.target();
  search_.adjust(for_smaller_sizes(target));
  job_.within_budget([&] { moves::shrink_dimensions(search_); });
  search_.adjust(target);
  if (anonymization && (search_.depth() > unshrunk || shows_earlier_sizes)) {
    anonymization->shows_earlier_sizes = true;
    job_.within_budget(
        [&] { anonymization->shows_earlier_sizes = !moves::redraw_shrunk_data(search_, *anonymization); });
  }
  if (outlasts_longer_limit()) return true;
  if (search_.depth() == unshrunk) return false;
  search_.roll_back(unshrunk);
  if (anonymization) anonymization->shows_earlier_sizes = shows_earlier_sizes;
  return outlasts_longer_limit();
}

std::expected<Reduction::Result, std::string> Reduction::anonymize_and_ship(const Path& folder) {
  std::optional<moves::Anonymization> anonymization;
  try {
    if (report_.anonymous) {
      auto result = anonymize();
      if (!result && result.error() == moves::Lost::kByItself) return std::unexpected("it does not always fail");
      report_.original_data = result ? result->needed : std::vector<std::string>{"the original names or metadata"};
      // Whatever has kept the anonymous models from failing must not keep the best one from it.
      const auto still_fails = [&] {
        return search_.settle(search_.target().about(search_.best()), hash_text("again")).is_same();
      };
      if (!report_.original_data.empty() && !still_fails()) return std::unexpected("it does not always fail");
      if (!report_.original_data.empty() && !options_.allow_original_data) {
        return Result{refuse("the failure needs " + list_of(report_.original_data, 20), "--allow-original-data")};
      }
      if (result) anonymization = std::move(*result);
    }
  } catch (const OpaqueContent& content) {
    return Result{refuse(content.item + " cannot be scrambled, and could hold anything", "--opaque keep")};
  } catch (const OutOfBudget&) {
    return Result{run_out("before the smallest failing model was anonymous")};
  }
  if (!shrink_sizes(anonymization)) return std::unexpected("it ends when it is given more time or memory");
  std::expected<std::vector<std::string>, std::string> testimony;
  job_.within_budget([&] { testimony = gather_testimony(); });
  if (!testimony) return std::unexpected(testimony.error());
  report_.cause = name_cause();
  if (is_in_a_part_) report_.cause.cures_original.reset();  // The original still has the earlier failures.
  job_.executor->lift_deadline();
  search_.limit_checks(std::nullopt);
  if (report_.failure.kind == Failure::Kind::kCheck) control_command_again(search_);
  control_runner(search_, search_.target().about(search_.best()), job_.whole_cases()[0]);

  ReduceReport report = report_;
  report.out_of_budget = job_.is_closing();
  auto shipped = ship(
      search_, {options_, job_.original, job_.inputs.samples, found_, anonymization, *job_.setup.witnesses, *testimony},
      folder, report);
  if (!shipped) {
    std::filesystem::remove_all(folder);
    if (!shipped.error().is_final) return std::unexpected(shipped.error().reason);
    return Result{end(Ending::kCannotBeShared,
                      fmt::format("No shareable folder was written: {}. {}", shipped.error().reason, where_best_is_))};
  }
  report_ = std::move(report);
  if (!report_.ran_script)
    job_.setup.warnings.emplace_back("run.py was not tried, since no Python was found that can run all of it");
  return Result{end(Ending::kWritten, report_.statement), std::move(*shipped)};
}

ReduceReport Reduction::end(Ending ending, std::string statement) {
  report_.outcome = ending;
  report_.statement = std::move(statement);
  report_.out_of_budget = job_.is_closing() || ending == Ending::kOutOfBudget;
  report_.checks = search_.checks();
  report_.failure_rate = search_.failure_rate();
  report_.other_failures = search_.other_failures();
  if (search_.has_best()) report_.after = {search_.best().graph.node_count(), search_.best().graph.constant_bytes()};
  return report_;
}

ReduceReport Reduction::refuse(const std::string& reason, std::string_view flag) {
  return end(Ending::kCannotBeShared,
             fmt::format("No shareable folder was written: {}. {} To include it, repeat the command with --resume {}.",
                         reason, where_best_is_, flag));
}

ReduceReport Reduction::fall_short() { return run_out("before the search had come as far as last time"); }

ReduceReport Reduction::run_out(std::string_view when) {
  const bool can_resume = job_.folder.keep_journal();
  if (can_resume) report_.private_folder = job_.folder.path();
  return end(Ending::kOutOfBudget,
             fmt::format("The budget ran out {}, so no folder was written. Repeat the command with {}a larger "
                         "--max-time or --max-checks.",
                         when, can_resume ? "--resume and " : ""));
}

}  // namespace biopsy
