#include "biopsy/reduce.h"

#include "cli/command.h"

namespace biopsy::cli {
namespace {

Command search_command(const std::shared_ptr<ReduceOptions>& options, ReduceReport (*search)(const ReduceOptions&)) {
  Command command = {
      .options = {model_argument(options->model),
                  output_option(options->output, "The folder to write; what is private goes to DIR.private", "DIR"),
                  {"--all", &options->all, "Go on after the first failure, and write DIR/01, DIR/02 and so on"},
                  {"--include-runner", &options->include_runner, "Copy your own runner into the folder, as it is"},
                  {"--max-checks", &options->max_checks, "Stop searching after this many checks", "N"},
                  {"--max-time", &options->max_seconds, "Stop after this long, but for up to 10 closing checks",
                   "SECONDS"},
                  {"--resume", &options->resume, "Go on with the search in DIR.private"},
                  {"-j,--jobs", &options->jobs, "Checks to run at once; the result is the same (default 1)", "N"},
                  seed_option(options->seed),
                  force_option(options->force)},
      .run = [options, search](Console& console) {
        options->progress = console.progress();
        options->command = console.command_line;
        try {
          const ReduceReport report = search(*options);
          console.warn(report.warnings);
          console.warn(report.disclosure.warnings);
          console.show(report);
          return report.outcome == ReduceReport::Outcome::kWritten ? kDone : kNegativeFinding;
        } catch (const Interrupted&) {
          const Path best = Path(options->output) += ".private/best";
          if (std::filesystem::exists(best))
            console.warn({"the best model so far is in " + best.string() + "; --resume goes on from there"});
          throw;
        }
      }};
  command.add(failure_options(options->failure, options->expected));
  add_versions_option(command, options->versions);
  command.add(input_options(options->inputs));
  return command;
}

}  // namespace

Command reduce_command() {
  Command command = search_command(std::make_shared<ReduceOptions>(), reduce);
  command.name = "reduce";
  command.summary = "Cut a failing model down, keeping its names and weights";
  command.example = "biopsy reduce model.tflite -o small --check 'my_compiler {model}'";
  return command;
}

Command repro_command() {
  const auto options = std::make_shared<ReduceOptions>();
  Command command = search_command(options, repro);
  command.name = "repro";
  command.summary = "Turn a failing model into a tiny anonymous bug report";
  command.example = "biopsy repro model.onnx -o report --inputs inputs.npz";
  command.add({{"--allow-original-data", &options->allow_original_data,
                "Include the original weights or inputs that the failure needs"},
               opaque_option(options->opaque)});
  return command;
}

}  // namespace biopsy::cli
