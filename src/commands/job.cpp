#include "commands/job.h"

#include <algorithm>

#include "bundle/shipping.h"
#include "exec/runner_script.h"
#include "formats/load.h"
#include "oracle/cost_ratio.h"

namespace biopsy {
namespace {

/// What may follow once the budget is spent: anonymising, a control and the verifications.
constexpr uint64_t kMostClosingChecks = 10;

std::vector<Path> checked_inputs(const ReduceOptions& options, const Graph& original) {
  Names runners = {options.failure.runner, options.failure.reference};
  runners.append_range(options.failure.witnesses);
  runners.append_range(options.failure.converters);
  const std::vector<Path> others = with_runner_files({options.inputs.file, options.expected}, runners);
  std::vector<Path> inputs = input_files(options.model, original, others);
  check_output(without_trailing_slash(options.output), options.force || options.resume, inputs);
  return inputs;
}

}  // namespace

Job::Job(const ReduceOptions& asked, bool is_anonymous, const MakeExecutor& make_executor)
    : options(asked),
      anonymous(is_anonymous),
      original(load_typed_model(options.model)),
      inputs(make_inputs(original, options.inputs, options.seed)),
      files_read(checked_inputs(options, original)),
      folder(options, files_read),
      executor(make_executor(folder.scratch())),
      setup(*executor, options, original),
      search(*executor, open_journal(folder, *executor, options, setup, original, inputs.samples),
             {.store =
                  [this](const Path& files, const Path& name) {
                    note_reach();
                    folder.store(files, name);
                  },
              .recorder = setup.recorder,
              .jobs = seeks_cost(setup.open) ? 1 : options.jobs,  // Checks at once would disturb the timing.
              .progress = options.progress}) {}

std::vector<Case> Job::whole_cases() const {
  return cases_of_file(options.model, original, inputs.samples, setup.runner());
}

ReduceReport Job::blank_report() const {
  return {.before = {original.node_count(), original.constant_bytes()},
          .anonymous = anonymous,
          .has_generated_inputs = !options.inputs.file.empty() && inputs.are_guessed,
          .precision = precision_of(setup.open)};
}

void Job::begin_failure() {
  note_reach();
  ++failure_;
  search.begin_anew();
}

void Job::note_reach() {
  folder.advance_to({failure_, search.has_best() ? search.best().graph.node_count() : original.node_count()});
}

bool Job::is_behind() {
  note_reach();
  return folder.is_behind();
}

void Job::conclude() {
  note_reach();
  folder.conclude();
}

void Job::apply_budget() {
  // `--max-checks` includes the closing ones, as far as those go well.
  constexpr uint64_t kToConfirm = 5;
  const bool needs_control = setup.runner().is_command() || !search.target().seeks(Failure::Kind::kMismatch);
  const uint64_t closing = kVerifications + (anonymous ? 1 : 0) + (needs_control ? 1 : 0);
  const auto before_closing = [&](uint64_t most) { return std::max(most, closing + kToConfirm) - closing; };
  search.limit_checks(options.max_checks.transform(before_closing));
  executor->set_deadline(start, options.max_seconds);
}

bool Job::within_budget(const std::function<void()>& work) {
  if (is_closing_) return false;
  try {
    work();
    return true;
  } catch (const OutOfBudget&) {
    is_closing_ = true;
    executor->lift_deadline();
    search.limit_checks(search.checks() + kMostClosingChecks - kVerifications - 1);
    return false;
  }
}

}  // namespace biopsy
