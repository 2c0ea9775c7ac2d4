#include "biopsy/blame.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"
#include "bundle/preflight.h"
#include "bundle/stored_repro.h"
#include "exec/inputs.h"
#include "explain/releases.h"
#include "formats/load.h"

namespace biopsy {
namespace {

/// Finds the failure as `repro` would.
std::expected<Found, NothingToReduce> confirm(Search& search, const ReduceOptions& question, const Graph& graph,
                                              const Inputs& inputs, const Setup& setup) {
  const std::vector<Case> samples = cases_of_file(question.model, graph, inputs.samples, setup.runner);
  return trusted_criterion(search, samples, setup.open, question).and_then([&](const Criterion& open) {
    return confirm_failure(search, samples, open, question, inputs.are_guessed);
  });
}

}  // namespace

BlameReport blame(const BlameOptions& options) {
  const std::optional<ReleaseRange> range = options.versions.transform(ReleaseRange::parse);
  ReduceOptions question = {.model = options.model,
                            .failure = options.failure,
                            .inputs = options.inputs,
                            .seed = options.seed,
                            .expected = options.expected};
  std::optional<StoredRepro> stored;
  if (std::filesystem::is_directory(options.model)) stored.emplace(options.model).fill_in(question);

  if (range && !question.failure.via.empty()) {
    fail("--versions installs releases on this machine, so it does not go with --via. Run `blame` over there.");
  }

  const Graph graph = load_typed_model(question.model);
  const Inputs inputs = make_inputs(graph, question.inputs, question.seed);
  Executor executor;
  const Setup setup(executor, question, graph);
  Search search(executor, Journal(), {.recorder = setup.recorder, .progress = options.progress});
  const auto found = confirm(search, question, graph, inputs, setup);
  BlameReport report = {.checks = search.checks(), .warnings = setup.warnings};
  report.warnings.append_range(inputs.warnings);
  if (!found) {
    report.statement = found.error().statement;
    report.details = found.error().details;
    if (const auto& hint = found.error().hint) report.details.push_back("To blame that, repeat " + hint->command);
    return report;
  }
  report.failure = *found->first.failure;
  report.statement = fmt::format("{} {}.", setup.runner.to_string(), describe(report.failure));
  if (stored && !stored->reports(report.failure)) {
    report.statement = "The folder's failure does not show here. Instead, " + report.statement;
    return report;
  }
  report.fails = true;
  report.details = found->first.details;

  const Variations variations = executor.variations(setup.runner);
  report.cause = find_cause(search, found->patient(), variations, found->whole);
  if (range) report.cause.releases = find_releases(search, found->patient(), variations, *range);
  report.checks = search.checks();
  if (stored) stored->update(setup.runner, report);
  return report;
}

}  // namespace biopsy
