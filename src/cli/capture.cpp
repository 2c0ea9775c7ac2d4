#include "biopsy/capture.h"

#include <algorithm>

#include "cli/command.h"

namespace biopsy::cli {

Command capture_command() {
  const auto options = std::make_shared<CaptureOptions>();
  return {.name = "capture",
          .summary = "Run a Python program, and save the models, samples and settings that it uses",
          .example = "biopsy capture -o captured -- python app.py",
          .options = {output_option(options->output, "The folder to write, which is private", "DIR"),
                      {"COMMAND", &options->command, "The program, after --; without one, DIR is listed"},
                      {"--samples", &options->samples, "How many of each model's first runs to keep (default 8)", "N"},
                      {"--force", &options->force, "Add to a folder that is not empty"}},
          .run =
              [options](Console& console) {
                const CaptureReport report = capture(*options);
                console.warn(report.warnings);
                console.show(report);
                return static_cast<ExitCode>(report.exit_status);
              },
          // The program's words go to it as they are.
          .respell =
              [options](std::vector<std::string>& words) {
                const auto dashes = std::ranges::find(words, "--");
                if (dashes != words.end()) options->command.assign(dashes + 1, words.end());
                words.erase(dashes, words.end());
              }};
}

}  // namespace biopsy::cli
