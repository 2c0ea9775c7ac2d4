#include "biopsy/mend.h"

#include "cli/command.h"

namespace biopsy::cli {

Command mend_command() {
  const auto options = std::make_shared<MendOptions>();
  Command command = {
      .name = "mend",
      .summary = "Take the layers that a conversion has harmed most from the original",
      .example = "biopsy mend int8.onnx original.onnx -o mended.onnx --sqnr 25 --inputs samples/",
      .options = {{"CONVERTED", &options->converted, "The quantised or float16 model", "", true},
                  {"ORIGINAL", &options->original, "The model that it was made from", "", true},
                  output_option(options->output, "The model to write", "FILE"),
                  {"--runner", &options->runner, "NAME[:key=value,...] or PATH.py (default: the format's)", "RUNNER"},
                  via_option(options->via),
                  {"--reference", &options->reference, "What runs ORIGINAL (default: the runner)", "RUNNER"},
                  {"--timeout", &options->timeout_seconds, "Longer than this is a hang (default 300)", "SECONDS"},
                  {"--max-time", &options->max_seconds, "Stop after this long", "SECONDS"},
                  {"-j,--jobs", &options->jobs, "Models to run at once (default: all cores)", "N"},
                  seed_option(options->seed),
                  force_option(options->force)},
      .run = [options](Console& console) {
        options->progress = console.progress();
        const MendReport report = mend(*options);
        console.warn(report.warnings);
        console.show(report);
        return report.reached ? kDone : kNegativeFinding;
      }};
  command.add(target_options(options->sqnr_db, options->cosine, options->top1));
  command.add({port_option(options->ports)});
  command.add(input_options(options->inputs));
  command.add(choice_options(options->choice));
  return command;
}

}  // namespace biopsy::cli
