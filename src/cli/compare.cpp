#include "biopsy/compare.h"

#include "cli/command.h"

namespace biopsy::cli {

Command compare_command() {
  const auto options = std::make_shared<CompareOptions>();
  Command command = {
      .name = "compare",
      .summary = "Compare two runners or two models, and find the node that goes wrong",
      .example = "biopsy compare model.tflite --runner litert:delegate=./npu.so --locate --html errors.html",
      .options = {model_argument(options->model),
                  {"OTHER", &options->other, "A second model, of any format, which is taken to be right"},
                  {"--runner", &options->runner, "NAME[:key=value,...] or PATH.py (default: the format's)", "RUNNER"},
                  convert_option(options->converters),
                  via_option(options->via),
                  {"--reference", &options->reference, "What is taken to be right; it runs OTHER, if given", "RUNNER"},
                  witness_option(options->witnesses),
                  {"--locate", &options->locate,
                   "Name the first node that goes wrong; with OTHER, the first layer, and rank all by harm"},
                  {"--rtol", &options->rtol, "Relative tolerance (default: measured for each number)", "X"},
                  {"--atol", &options->atol, "Absolute tolerance; in steps for quantised values", "X"},
                  {"--timeout", &options->timeout_seconds, "Longer than this is a hang (default 300)", "SECONDS"},
                  {"--max-time", &options->max_seconds, "Stop after this long", "SECONDS"},
                  expected_option(options->expected),
                  {"--html", &options->html, "Write a page with a chart and sortable tables", "FILE"},
                  {"--csv", &options->csv, "Write every figure as CSV", "FILE"},
                  {"-j,--jobs", &options->jobs, "Pieces to run at once (default: all cores)", "N"},
                  seed_option(options->seed),
                  force_option(options->force)},
      .run = [options](Console& console) {
        options->progress = console.progress();
        options->command = console.command_line;
        const CompareReport report = compare(*options);
        console.warn(report.warnings);
        console.show(report);
        return report.verdict == CompareReport::Verdict::kAgree ? kDone : kNegativeFinding;
      }};
  add_versions_option(command, options->versions);
  command.add(input_options(options->inputs));
  command.add(target_options(options->targets.sqnr_db, options->targets.cosine, options->targets.top1));
  command.add(cost_options(options->slower_than, options->slower_load_than, options->more_memory_than));
  command.add({port_option(options->ports)});
  command.add(choice_options(options->choice));
  return command;
}

}  // namespace biopsy::cli
