#include "biopsy/bench.h"

#include "cli/command.h"

namespace biopsy::cli {

Command bench_command() {
  const auto options = std::make_shared<BenchOptions>();
  Command command = {
      .name = "bench",
      .summary = "Time a model, or each of its operators",
      .example = "biopsy bench model.onnx --per-op --reference onnxruntime:opt=none --html times.html",
      .options = {{"MODEL", &options->model, "The model, or a folder that explode wrote", "", true},
                  {"--runner", &options->runner, "NAME[:key=value,...] or PATH.py (default: the format's)", "RUNNER"},
                  convert_option(options->converters),
                  via_option(options->via),
                  {"--reference", &options->reference, "A second runner, timed in turns with the first", "RUNNER"},
                  {"--per-op", &options->per_op, "Also time each unique piece on recorded inputs"},
                  {"--seconds", &options->seconds, "How long to repeat the model (default 1); a piece gets 5%", "X"},
                  {"--timeout", &options->timeout_seconds, "A round longer than this is a hang (default 300)",
                   "SECONDS"},
                  {"--html", &options->html, "Write a page with a chart and sortable tables", "FILE"},
                  {"--csv", &options->csv, "Write every figure as CSV", "FILE"},
                  seed_option(options->seed),
                  force_option(options->force)},
      .run = [options](Console& console) {
        options->progress = console.progress();
        const BenchReport report = bench(*options);
        console.warn(report.warnings);
        console.show(report);
        return report.failed() ? kNegativeFinding : kDone;
      }};
  command.add(input_options(options->inputs));
  return command;
}

}  // namespace biopsy::cli
