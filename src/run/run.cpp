#include "biopsy/run.h"

#include "base/error.h"
#include "formats/load.h"
#include "inspect/summary.h"
#include "run/inputs.h"

namespace biopsy {

RunReport run(const RunOptions& options) {
  const Graph graph = load_typed_model(options.model);
  const std::vector<Recording> samples = make_inputs(graph, options.inputs, options.seed);
  std::optional<StagedOutput> staged;
  if (!options.output.empty())
    staged.emplace(options.output, options.force, input_files(options.model, graph, {options.inputs.file}));
  const Runner runner(RunnerSpec::parse(options.runner, *graph.format));

  RunReport report = {.runner = runner.spec().to_string(), .runtime = runner.versions().runtime};
  std::vector<Path> files;
  for (const Recording& inputs : samples) {
    const Path inputs_file = runner.scratch() / "inputs.npz";
    write_npz(inputs_file, input_arrays(graph, inputs));
    const RunResult result = runner.run({.model = options.model,
                                         .inputs = inputs_file,
                                         .timeout_seconds = options.timeout_seconds.value_or(kDefaultTimeoutSeconds)});
    report.failure = result.failure;
    if (report.failure) return report;

    RunReport::Sample& sample = report.samples.emplace_back(result.load_seconds, result.run_seconds.at(0));
    for (const auto& [name, datum] : result.outputs) sample.outputs.push_back(summarise(name, datum));
    if (!staged) continue;
    Path file = options.output;
    if (samples.size() > 1) file.replace_extension(fmt::format("{}{}", files.size(), file.extension().string()));
    write_npz(staged->path().replace_filename(file.filename()), result.outputs);
    files.push_back(file);
  }
  if (staged) staged->commit();
  report.files = files;
  return report;
}

}  // namespace biopsy
