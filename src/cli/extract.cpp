#include "biopsy/extract.h"

#include "cli/command.h"

namespace biopsy::cli {

Command extract_command() {
  const auto options = std::make_shared<ExtractOptions>();
  Command command = {
      .name = "extract",
      .summary = "Write part of a model as a model of its own",
      .example = "biopsy extract model.onnx -o part.onnx --around 120 --radius 2",
      .options = {model_argument(options->model),
                  output_option(options->output, "The model to write", "FILE"),
                  {"--from", &options->from, "Values that become inputs", "VALUE"},
                  {"--to", &options->to, "Values that become outputs", "VALUE"},
                  {"--nodes", &options->nodes, "Node indices, as `inspect --nodes` shows them", "10-20,33"},
                  {"--around", &options->around, "A node's name or index; takes its neighbourhood", "NODE"},
                  {"--radius", &options->radius, "How many edges that reaches (default 1)", "K"},
                  {"--region", &options->region, "Cut inside this branch, loop body or function", "N"},
                  {"--type", &options->types, "The type of a value that nothing can infer", "NAME=float32[1,3]"},
                  {"--record", &options->record, "Take types from a real run, and write its values beside the output"},
                  {"--runner", &options->runner, "What records (default: the format's reference)", "RUNNER"},
                  via_option(options->via),
                  seed_option(options->seed),
                  force_option(options->force)},
      .run = [options](Console& console) {
        const ExtractReport report = extract(*options);
        console.warn(report.warnings);
        console.show(report);
        return kDone;
      }};
  command.add(input_options(options->inputs));
  return command;
}

}  // namespace biopsy::cli
