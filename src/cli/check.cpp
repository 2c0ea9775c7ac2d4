#include "biopsy/check.h"

#include "cli/command.h"

namespace biopsy::cli {

Command check_command() {
  const auto options = std::make_shared<CheckOptions>();
  return {.name = "check",
          .summary = "Run every model on every runner and converter, and say what is new",
          .example = "biopsy check models/ -o results --runner onnxruntime --runner openvino --baseline last.json",
          .options = {{"PATH", &options->paths, "Models, repro folders, or folders with such", "", true},
                      output_option(options->output, "The folder to write, or to update", "DIR"),
                      {"--runner", &options->runners, "A column: NAME[:key=value,...] or PATH.py", "RUNNER"},
                      {"--convert", &options->converters, "A column: this converter before the reference", "STEP"},
                      via_option(options->via),
                      {"--baseline", &options->baseline, "An earlier results.json; only what is new fails", "FILE"},
                      {"--junit", &options->junit, "Also write the cells as JUnit tests", "FILE"},
                      {"--repro", &options->repro, "Write an anonymous folder for each distinct failure"},
                      {"--shard", &options->shard, "Take every Nth model, from the Ith on", "I/N"},
                      {"--merge", &options->merge, "Join the result folders of all shards"},
                      {"--timeout", &options->timeout_seconds, "Longer than this is a hang", "SECONDS"},
                      {"--max-time", &options->max_seconds, "Stop after this long; the next run goes on", "SECONDS"},
                      {"-j,--jobs", &options->jobs, "Models at once (default: all cores, or one on a device)", "N"},
                      seed_option(options->seed),
                      force_option(options->force)},
          .run = [options](Console& console) {
            options->progress = console.progress();
            const CheckReport report = check(*options);
            console.warn(report.warnings);
            console.show(report);
            return report.failed() ? kNegativeFinding : kDone;
          }};
}

}  // namespace biopsy::cli
