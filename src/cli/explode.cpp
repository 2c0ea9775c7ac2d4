#include "biopsy/explode.h"

#include "base/error.h"
#include "cli/command.h"

namespace biopsy::cli {
namespace {

ExitCode run_explode(ExplodeOptions options, Console& console) {
  if (options.output.empty()) {
    if (options.models.size() < 2 || std::filesystem::is_regular_file(options.models.back())) {
      fail("name the output folder with -o.");
    }
    options.output = options.models.back();
    options.models.pop_back();
  }
  options.progress = console.progress();
  const ExplodeReport report = explode(options);
  console.warn(report.warnings);
  console.show(report);
  return kDone;
}

}  // namespace

Command explode_command() {
  const auto options = std::make_shared<ExplodeOptions>();
  Command command = {
      .name = "explode",
      .summary = "Write each node as a model of its own",
      .example = "biopsy explode a.tflite b.tflite -o pieces --unique --record",
      .options = {{"MODEL", &options->models, "One or more models", "", true},
                  {"-o,--output", &options->output, "The folder to write; may also follow the models", "DIR"},
                  {"--op", &options->ops, "Only these operator types", "TYPE"},
                  {"--unique", &options->unique, "One piece per operator, attributes, types, shapes and axes"},
                  choice("--weights", options->weights, {"keep", "random", "strip"},
                         "strip makes weights inputs (default keep)"),
                  {"--record", &options->record, "Take types from a real run, and write each piece's values"},
                  {"--runner", &options->runner, "What records (default: the format's reference)", "RUNNER"},
                  via_option(options->via),
                  {"-j,--jobs", &options->jobs, "Threads (default: all cores)", "N"},
                  seed_option(options->seed),
                  force_option(options->force)},
      .run = [options](Console& console) { return run_explode(*options, console); }};
  command.add(input_options(options->inputs));
  return command;
}

}  // namespace biopsy::cli
