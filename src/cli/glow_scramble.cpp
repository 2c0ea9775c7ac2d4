#include "biopsy/glow_scramble.h"

#include "cli/command.h"

namespace biopsy::cli {

Command glow_scramble_command() {
  const auto options = std::make_shared<GlowScrambleOptions>();
  return {
      .name = "glow-scramble",
      .summary = "Change the names, and only the names, in a Glow bug report; takes the flags of Glow's scrambler",
      .example = "biopsy glow-scramble -input_model in.zip -output_model out.zip -inputs_pattern 'input_{}.onnx'",
      .options = {{"--input_model", &options->input_model, "The model archive", "FILE", true},
                  {"--output_model", &options->output_model, "The archive to write", "FILE", true},
                  {"--input_deferred_weights", &options->input_deferred_weights, "The deferred weights", "FILE"},
                  {"--output_deferred_weights", &options->output_deferred_weights, "Where to write those", "FILE"},
                  {"--inputs_pattern", &options->inputs_pattern, "Input files; each goes to <file>.2", "input_{}.onnx"},
                  {"--outputs_pattern", &options->outputs_pattern, "Output files, likewise", "output_{}.onnx"},
                  {"--seq_start", &options->seq_start, "The first number for {} (default 0)", "N"},
                  {"--seq_len", &options->seq_len, "How many numbers (default 1)", "N"},
                  {"--method", &options->method, "0 numbers the names (default), 1 keeps lengths, 2 redraws capitals",
                   "N"},
                  {"--map", &options->map, "Where the name map goes (default OUTPUT_MODEL.private.json)", "FILE"},
                  seed_option(options->seed),
                  force_option(options->force)},
      .run =
          [options](Console& console) {
            const GlowScrambleReport report = glow_scramble(*options);
            console.show(report);
            console.warn(report.disclosure.warnings);
            return kDone;
          },
      .takes_one_dash = true};
}

}  // namespace biopsy::cli
