#include "biopsy/run.h"

#include "cli/command.h"

namespace biopsy::cli {

Command run_command() {
  const auto options = std::make_shared<RunOptions>();
  Command command = {
      .name = "run",
      .summary = "Run a model in a runtime, safe from its crashes and hangs",
      .example = "biopsy run model.onnx --runner onnxruntime:opt=none --dim batch=4 -o outputs.npz",
      .options = {model_argument(options->model),
                  {"-o,--output", &options->output, "Where to save the outputs", "FILE.npz"},
                  {"--runner", &options->runner, "NAME[:key=value,...] or PATH.py (default: the format's)", "RUNNER"},
                  convert_option(options->converters),
                  via_option(options->via),
                  {"--timeout", &options->timeout_seconds, "Longer than this is a hang (default 300)", "SECONDS"},
                  seed_option(options->seed),
                  force_option(options->force)},
      .run = [options](Console& console) {
        const RunReport report = run(*options);
        console.warn(report.warnings);
        console.show(report);
        return report.failure ? kNegativeFinding : kDone;
      }};
  command.add(input_options(options->inputs));
  return command;
}

}  // namespace biopsy::cli
