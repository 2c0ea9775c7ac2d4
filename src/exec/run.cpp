#include "biopsy/run.h"

#include "base/error.h"
#include "base/staging.h"
#include "exec/converters.h"
#include "exec/inputs.h"
#include "exec/placement.h"
#include "exec/runner_script.h"
#include "exec/sample_loading.h"
#include "formats/load.h"
#include "inspect/summary.h"

namespace biopsy {

RunReport run(const RunOptions& options) {
  const Graph graph = load_typed_model(options.model);
  const auto [samples, warnings, are_guessed] = make_inputs(graph, options.inputs, options.seed);
  std::optional<StagedOutput> staged;
  if (!options.output.empty()) {
    staged.emplace(
        options.output, options.force,
        input_files(options.model, graph,
                    with_runner_files(with_runner_files({options.inputs.file}, options.converters), {options.runner})));
  }
  RunLimits limits = {.timeout_seconds = options.timeout_seconds.value_or(kDefaultTimeoutSeconds)};
  Executor executor;
  executor.follow_user(options.timeout_seconds);
  const Side runner = set_up_side(executor, {options.runner, options.converters, options.via, options.timeout_seconds},
                                  graph, options.model);

  RunReport report = {.runner = runner.to_string(), .runtime = executor.start(runner).runtime, .warnings = warnings};
  std::vector<Path> files;
  SampleLoading loading(executor, graph);
  for (const Recording& inputs : samples) {
    loading.turn_to(inputs);
    limits.wants_placement = report.samples.empty();
    Outcome result = within_driver(executor.run({graph, inputs, runner, options.model}, limits), runner);
    if (report.samples.empty()) {
      report.placement = result.placement;
      report.warnings.append_range(idle_providers(result.placement));
    }
    report.failure = result.failure;
    if (report.failure) return report;
    std::erase_if(result.outputs, [](const NamedDatum& output) { return output.name.contains(kOtherReading); });

    if (result.load_seconds == 0 && !report.samples.empty()) result.load_seconds = report.samples.back().load_seconds;
    RunReport::Sample& sample = report.samples.emplace_back(result.load_seconds, result.run_seconds.at(0));
    for (const auto& [name, datum] : result.outputs) sample.outputs.push_back(summarise(name, datum));
    if (!staged) continue;
    Path file = options.output;
    if (samples.size() > 1) file.replace_extension(fmt::format("{}{}", files.size(), file.extension().string()));
    write_npz(staged->path().replace_filename(file.filename()), result.outputs);
    files.push_back(file);
  }
  if (staged) report.warnings.append_range(staged->commit());
  report.files = files;
  return report;
}

}  // namespace biopsy
