#include "biopsy/blame.h"

#include "cli/command.h"

namespace biopsy::cli {

Command blame_command() {
  const auto options = std::make_shared<BlameOptions>();
  Command command = {
      .name = "blame",
      .summary = "Name the optimiser or the release behind a failure, and a workaround",
      .example = "biopsy blame report --versions",
      .options = {{"MODEL", &options->model, "A failing model, or a folder that `repro` wrote", "", true},
                  {"--max-time", &options->max_seconds, "Stop after this long", "SECONDS"},
                  seed_option(options->seed)},
      .run = [options](Console& console) {
        options->progress = console.progress();
        const BlameReport report = blame(*options);
        console.warn(report.warnings);
        console.show(report);
        return report.fails ? kDone : kNegativeFinding;
      }};
  add_versions_option(command, options->versions, "Also bisect the runtime's releases, which `uv` downloads");
  command.add(failure_options(options->failure, options->expected));
  command.add(input_options(options->inputs));
  return command;
}

}  // namespace biopsy::cli
