#include "biopsy/blame.h"

#include "base/error.h"
#include "bundle/stored_repro.h"
#include "commands/commands.h"
#include "commands/preflight.h"
#include "exec/inputs.h"
#include "explain/guilt.h"
#include "explain/releases.h"
#include "find/costly.h"
#include "find/references.h"
#include "formats/load.h"

namespace biopsy {
namespace {

/// Finds the failure as `repro` would. Without one, the report says why.
std::optional<Fails> failure_to_blame(Search& search, Setup& setup, const ReduceOptions& asked, const Graph& graph,
                                      const Inputs& inputs, BlameReport& report) {
  ReduceReport seen;
  setup.witnesses->make_newest_release_optional();
  std::optional<Fails> found = find_first_failure(search, setup, asked, graph, inputs, seen);
  report.precision = seen.precision;
  report.coverage = seen.coverage;
  if (found) return found;
  using enum ReduceReport::Outcome;
  if (seen.outcome == kUndecided) report.outcome = BlameReport::Outcome::kUndecided;
  if (seen.outcome == kDrift) report.outcome = BlameReport::Outcome::kDrift;
  report.statement = seen.statement;
  report.details = seen.details;
  report.fragility = seen.fragility;
  report.cost_hint = seen.cost_hint;
  if (seen.hint) report.details.push_back("To blame that, repeat " + seen.hint->command);
  return std::nullopt;
}

}  // namespace

BlameReport run_blame(const BlameOptions& options, const MakeExecutor& make_executor) {
  const std::optional<ReleaseRange> range = options.versions.transform(ReleaseRange::parse);
  ReduceOptions asked = {.model = options.model,
                         .failure = options.failure,
                         .inputs = options.inputs,
                         .max_seconds = options.max_seconds,
                         .seed = options.seed,
                         .expected = options.expected,
                         .versions = options.versions};
  std::optional<StoredRepro> stored;
  if (std::filesystem::is_directory(options.model)) stored.emplace(options.model).fill_in(asked);

  const Graph graph = load_typed_model(asked.model);
  const Inputs inputs = make_inputs(graph, asked.inputs, asked.seed);
  const std::unique_ptr<Executor> executor = make_executor(std::filesystem::temp_directory_path());
  Setup setup(*executor, asked, graph);
  Search search(*executor, Journal(), {.recorder = setup.recorder, .progress = options.progress});

  BlameReport report;
  try {
    if (const std::optional<Fails> found = failure_to_blame(search, setup, asked, graph, inputs, report)) {
      report.failure = *found->judgement.failure;
      const std::string runner = name_beside(*executor, setup.runner(), found->question.other_side());
      report.statement = fmt::format("{} {}.", runner, describe(report.failure));
      report.fails = !stored || stored->reports(report.failure);
      report.outcome = report.fails ? BlameReport::Outcome::kFails : BlameReport::Outcome::kUndecided;
      if (!report.fails) report.statement = "The folder's failure does not show here. Instead, " + report.statement;
      if (report.fails) {
        report.details = found->judgement.details;
        if (const auto share = found->share_of_whole) {
          report.details.push_back(
              fmt::format("That is the kernel of {} by itself. {}", name_of_node(*found), describe_share(*share)));
        }
        if (report.precision.is_reduced()) report.details.push_back(report.precision.statement);
        report.cause.kind = Cause::Kind::kOutOfBudget;
        const Variations variations = variations_of_guilty_part(search, found->unhurried_target(), report.failure);
        report.cause = find_cause(search, found->unhurried_target(), variations, found->whole);
        if (range) report.cause.releases = find_releases(search, found->unhurried_target(), variations, *range);
        if (stored) stored->update(setup.runner(), report);
      }
    }
  } catch (const OutOfBudget&) {
    report.warnings.emplace_back("the time ran out; a larger --max-time goes further");
    if (!report.fails) {
      report.outcome = BlameReport::Outcome::kOutOfBudget;
      report.statement = "The time ran out before it was known whether the model fails.";
    }
  }
  report.checks = search.checks();
  report.warnings.append_range(setup.warnings);
  report.warnings.append_range(inputs.warnings);
  return report;
}

BlameReport blame(const BlameOptions& options) { return run_blame(options, real_executor); }

}  // namespace biopsy
