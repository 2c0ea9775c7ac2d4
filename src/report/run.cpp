#include "biopsy/run.h"

#include <fmt/format.h>

#include "report/common.h"
#include "report/render.h"
#include "run/failure.h"

namespace biopsy {

std::string to_text(const RunReport& report) {
  std::string text;
  for (const auto& sample : report.samples) {
    text += fmt::format("{} ({}) loads it in {:.1f} ms and runs it in {:.1f} ms.\n", report.runner, report.runtime,
                        1e3 * sample.load_seconds, 1e3 * sample.run_seconds);
    for (const TensorSummary& output : sample.outputs) text += to_text(output);
  }
  if (report.failure) {
    text += fmt::format("{} ({}) {}.\n", report.runner, report.runtime, describe(*report.failure)) +
            indented(report.failure->message);
  }
  for (const Path& file : report.files) text += fmt::format("Wrote {}.\n", file.string());
  return text;
}

std::string to_json(const RunReport& report) {
  Json samples = Json::array();
  for (const auto& sample : report.samples) {
    Json outputs = Json::array();
    for (const TensorSummary& output : sample.outputs) outputs.push_back(json_of(output));
    samples.push_back(
        {{"load_seconds", sample.load_seconds}, {"run_seconds", sample.run_seconds}, {"outputs", outputs}});
  }
  return dump({{"version", kJsonVersion},
               {"runner", report.runner},
               {"runtime", report.runtime},
               {"samples", samples},
               {"failure", report.failure ? json_of(*report.failure) : Json()},
               {"files", report.files}});
}

}  // namespace biopsy
