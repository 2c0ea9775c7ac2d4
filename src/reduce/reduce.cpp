#include "biopsy/reduce.h"

#include <algorithm>

#include "anonymize/weights.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/load.h"
#include "measure/drift.h"
#include "measure/parts.h"
#include "reduce/controls.h"
#include "reduce/moves/moves.h"
#include "reduce/sharpen.h"
#include "reduce/shipping.h"
#include "run/inputs.h"
#include "run/runner_script.h"

namespace biopsy {
namespace {

using Ending = ReduceReport::Outcome;

/// What may follow once the budget is spent: anonymising, a control and the verifications.
constexpr uint64_t kMostClosingChecks = 10;

/// One run of `reduce` or `repro`, from the first confirmation to the written folder.
class Reduction {
 public:
  Reduction(const ReduceOptions& options, bool anonymous)
      : options_(options),
        original_(load_typed_model(options.model)),
        samples_(make_inputs(original_, options.inputs, options.seed)),
        files_read_(checked_inputs()),
        folder_(options, files_read_),
        executor_(folder_.scratch()),
        setup_(executor_, options, original_),
        search_(executor_, open_journal(folder_, executor_, options, setup_, original_, samples_), settings()),
        report_{.before = {original_.node_count(), original_.constant_bytes()}, .anonymous = anonymous} {}

  ReduceReport run() && {
    apply_budget();
    try {
      if (auto ending = find_failure()) return *ending;
    } catch (const OutOfBudget&) {
      std::filesystem::remove_all(folder_.path() / "best");  // It is no more than the model written again.
      return run_out("before it was known whether there is a bug to reduce");
    }
    keep_private_folder();
    // A check may turn out to be flaky or noisy only late. That calls for another round, with repeated checks.
    constexpr int kMostRounds = 3;
    for (int round = 1;; ++round) {
      within_budget([&] { reduce_structure(); });
      const size_t reduced = search_.depth();
      const auto ending = anonymize_and_ship();
      if (ending) return *ending;
      if (round == kMostRounds || is_closing_) {
        return finish(Ending::kDoesNotFail,
                      fmt::format("The reduced model does not hold up: {}. {}", ending.error(), where_best_is()));
      }
      search_.roll_back(reduced);
      apply_budget();
      within_budget([&] { search_.recover(); });
    }
  }

 private:
  std::vector<Path> checked_inputs() const {
    std::vector<Path> inputs =
        input_files(options_.model, original_,
                    {options_.inputs.file, options_.expected, runner_script(options_.failure.runner),
                     runner_script(options_.failure.reference)});
    check_output(without_trailing_slash(options_.output), options_.force || options_.resume, inputs);
    return inputs;
  }

  SearchSettings settings() const {
    return {.folder = folder_.path(),
            .recorder = setup_.recorder,
            .jobs = options_.failure.slower_than ? 1 : options_.jobs,  // Checks at once would disturb the timing.
            .progress = options_.progress};
  }

  /// `--max-checks` includes the closing ones, as far as those go well.
  std::optional<uint64_t> checks_before_closing() const {
    constexpr uint64_t kToConfirm = 5;
    const uint64_t closing = kVerifications + (report_.anonymous ? 1 : 0) + (setup_.runner.is_command() ? 1 : 0);
    return options_.max_checks.transform([&](uint64_t most) { return std::max(most, closing + kToConfirm) - closing; });
  }

  void apply_budget() {
    executor_.set_deadline(start_, options_.max_seconds);
    search_.limit_checks(checks_before_closing());
  }

  /// False if the budget ran out. Only the closing checks are left then.
  template <typename Work>
  bool within_budget(const Work& work) {
    if (is_closing_) return false;
    try {
      work();
      return true;
    } catch (const OutOfBudget&) {
      is_closing_ = true;
      report_.out_of_budget = true;
      executor_.lift_deadline();
      search_.limit_checks(search_.checks() + kMostClosingChecks - kVerifications - 1);
      return false;
    }
  }

  /// Returns the report if there is nothing to reduce.
  std::optional<ReduceReport> find_failure() {
    std::vector<Case> cases;
    cases.reserve(samples_.size());
    for (const Recording& inputs : samples_) cases.push_back({original_, inputs, setup_.runner, options_.model});
    auto found = preflight(search_, cases, setup_.open, options_);
    if (!found) {
      report_.details = found.error().details;
      report_.hint = found.error().hint;
      return finish(found.error().outcome, found.error().statement);
    }
    found_ = std::move(*found);
    report_.failure = *found_.first.failure;
    suspects_ = found_.first.suspects;
    if (report_.failure.kind == Failure::Kind::kCheck) has_control_ = run_opening_control(search_);
    if (report_.failure.kind != Failure::Kind::kMismatch || !search_.base().fully_recorded) return std::nullopt;
    if (found_.is_few_nodes || search_.failure_rate() < 1) return std::nullopt;
    const DriftFinding drift = look_for_drift(search_, search_.base(), search_.flow(), found_.open);
    suspects_ = drift.suspects;
    if (!drift.drifts) return std::nullopt;
    return finish(
        Ending::kDrift,
        fmt::format(
            "The outputs of {} differ from those of {} by accumulated drift: no node is past its tolerance, and "
            "no group of nodes goes wrong together, so no small model would show it. `biopsy compare --locate` "
            "shows how the error grows. A smaller --rtol or --atol makes single nodes count.",
            setup_.runner.to_string(), found_.open.reference->to_string()));
  }

  /// Where the reference fails too, the recording ends at a suspect.
  std::vector<Key> where_recording_ends() {
    const Case& base = search_.base();
    if (base.fully_recorded || !search_.recorder().can_run() || setup_.runner.is_command()) return {};
    for (const NodeId id : search_.flow().topological_order(kMainRegion)) {
      const Node& node = base.graph.nodes[id];
      if (node.output(0) != kNone && !known_value(base.graph.values[node.output(0)], base.values)) return {node.key};
    }
    return {};
  }

  void reduce_structure() {
    if (const std::vector<Key> nodes = search_.journal().head_start(); !nodes.empty()) {
      search_.accepts(moves::keep_nodes(search_, nodes));
    }
    moves::reduce_structure(search_, suspects_.empty() ? where_recording_ends() : suspects_);
    while (move_towards_the_cause(search_, found_)) moves::reduce_structure(search_, {});
    if (options_.failure.reference.empty() && options_.expected.empty()) ask_second_opinion(search_);
  }

  /// Where the budget runs out midway, it starts again among the closing checks; the journal has the first answers.
  std::expected<moves::Anonymization, moves::Lost> anonymize() {
    const bool keeps_opaque = options_.allow_original_data && options_.opaque == OpaquePolicy::kRefuse;
    const OpaquePolicy opaque = keeps_opaque ? OpaquePolicy::kKeep : options_.opaque;
    const size_t before = search_.depth();
    std::expected<moves::Anonymization, moves::Lost> result;
    if (within_budget([&] { result = moves::anonymize(search_, opaque); })) return result;
    search_.roll_back(before);
    return moves::anonymize(search_, opaque);
  }

  /// The error says why the result did not hold up.
  std::expected<ReduceReport, std::string> anonymize_and_ship() {
    std::optional<moves::Anonymization> anonymization;
    try {
      if (report_.anonymous) {
        auto result = anonymize();
        if (!result && result.error() == moves::Lost::kByItself) return std::unexpected("it does not always fail");
        report_.original_data = result ? result->needed : std::vector<std::string>{"the original names or metadata"};
        if (!report_.original_data.empty() && !options_.allow_original_data) {
          return refuse("the failure needs " + list_of(report_.original_data, 20), "--allow-original-data");
        }
        if (result) anonymization = std::move(*result);
      }
    } catch (const OpaqueContent& content) {
      return refuse(content.item + " cannot be scrambled, and could hold anything", "--opaque keep");
    } catch (const OutOfBudget&) {
      return run_out("before the smallest failing model was anonymous");
    }
    within_budget([&] { moves::shrink_dimensions(search_); });
    executor_.lift_deadline();
    search_.limit_checks(std::nullopt);
    if (has_control_) run_closing_control(search_);

    ReduceReport report = report_;
    const std::optional<Held> held =
        ship(search_, {options_, original_, samples_, files_read_, folder_, found_, anonymization}, report);
    if (held && !held->by_audit) return std::unexpected(held->reason);
    if (held) {
      return finish(Ending::kCannotBeShared,
                    fmt::format("No shareable folder was written: {}. {}", held->reason, where_best_is()));
    }
    report_ = std::move(report);
    report_.output = options_.output;
    if (!report_.ran_script) setup_.warnings.emplace_back("run.py was not tried, since no Python was found to run it");
    return finish(Ending::kWritten, report_.statement);
  }

  void keep_private_folder() {
    folder_.keep();
    report_.private_folder = folder_.path();
  }

  std::string where_best_is() const {
    return fmt::format("The smallest failing model is in {}.", (folder_.path() / "best").string());
  }

  ReduceReport finish(Ending ending, std::string statement) {
    report_.outcome = ending;
    report_.statement = std::move(statement);
    report_.checks = search_.checks();
    report_.failure_rate = search_.failure_rate();
    report_.other_failures = search_.other_failures();
    if (search_.has_best()) report_.after = {search_.best().graph.node_count(), search_.best().graph.constant_bytes()};
    ReduceReport result = report_;
    result.disclosure.warnings.append_range(setup_.warnings);
    return result;
  }

  ReduceReport refuse(const std::string& reason, std::string_view flag) {
    return finish(
        Ending::kCannotBeShared,
        fmt::format("No shareable folder was written: {}. {} To include it, repeat the command with --resume {}.",
                    reason, where_best_is(), flag));
  }

  ReduceReport run_out(std::string_view when) {
    keep_private_folder();
    report_.out_of_budget = true;
    return finish(Ending::kOutOfBudget,
                  fmt::format("The budget ran out {}, so no folder was written. Repeat the command with --resume and a "
                              "larger --max-time or --max-checks.",
                              when));
  }

  const ReduceOptions& options_;
  Clock::time_point start_ = Clock::now();
  Graph original_;
  std::vector<Recording> samples_;
  std::vector<Path> files_read_;
  PrivateFolder folder_;
  Executor executor_;
  Setup setup_;
  Search search_;
  ReduceReport report_;
  Found found_;
  std::vector<Key> suspects_;
  bool has_control_ = false;
  bool is_closing_ = false;
};

}  // namespace

ReduceReport reduce(const ReduceOptions& options) { return Reduction(options, false).run(); }

ReduceReport repro(const ReduceOptions& options) { return Reduction(options, true).run(); }

}  // namespace biopsy
