#include "biopsy/scramble.h"

#include <iostream>
#include <iterator>

#include "cli/command.h"

namespace biopsy::cli {

Command scramble_command() {
  const auto options = std::make_shared<ScrambleOptions>();
  const auto choose_weights = [options](size_t index) {
    options->keep_weights = index == 1;
    options->zero_weights = index == 2;
  };
  return {
      .name = "scramble",
      .summary = "Replace a model's names and weights, and drop all other text",
      .example = "biopsy scramble model.onnx -o anonymous.onnx",
      .options = {model_argument(options->model),
                  output_option(options->output, "The model to write", "FILE"),
                  choice("--method", options->method, {"tag", "pad", "letters"},
                         "Number the names (default), also keep their lengths, or redraw capitals only"),
                  {.names = "--weights",
                   .target = choose_weights,
                   .help = "Default random",
                   .choices = {"random", "keep", "zeros"}},
                  {"--map", &options->map, "Where the name map goes (default OUT.private.json)", "FILE"},
                  {"--data", &options->data, "Recorded inputs and outputs to rename, each to OUT.<its name>", "FILE"},
                  opaque_option(options->opaque),
                  seed_option(options->seed),
                  force_option(options->force)},
      .run = [options](Console& console) {
        const ScrambleReport report = scramble(*options);
        console.show(report);
        console.warn(report.disclosure.warnings);
        return kDone;
      }};
}

Command unscramble_command() {
  const auto options = std::make_shared<UnscrambleOptions>();
  return {.name = "unscramble",
          .summary = "Put the original names back into a log, a reply or a model",
          .example = "biopsy unscramble reply.txt --map anonymous.onnx.private.json",
          .options = {{"FILE", &options->file, "Text, a model or an .npz file (default: standard input)"},
                      {"--map", &options->map, "The name map from scramble or repro", "FILE", true},
                      {"-o,--output", &options->output, "Where to write; only text can do without", "FILE"},
                      force_option(options->force)},
          .run = [options](Console& console) {
            if (options->file == "-") options->file.clear();
            if (options->file.empty()) options->text.assign(std::istreambuf_iterator(std::cin), {});
            const UnscrambleReport report = unscramble(*options);
            console.show(report);
            console.warn(report.warnings);
            return kDone;
          }};
}

}  // namespace biopsy::cli
