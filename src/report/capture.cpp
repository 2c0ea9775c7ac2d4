#include "biopsy/capture.h"

#include <fmt/format.h>

#include "base/text.h"
#include "report/render.h"

namespace biopsy {

Record record_of(const CaptureReport::Model& model) {
  return {"CapturedModel(Row)",
          {{"model", model.model},
           {"inputs", may_be_none(model.inputs)},
           {"samples", model.samples},
           {"runner", model.runner},
           {"command", model.command, "The `repro` to run next."}}};
}

Record record_of(const CaptureReport& report) {
  return {"Capture",
          {{"version", kJsonVersion},
           {"exit_status", report.exit_status},
           {"output", report.output},
           {"models", report.models},
           {"warnings", report.warnings}}};
}

std::string to_text(const CaptureReport& report) {
  if (report.models.empty()) {
    return "No model was captured. That takes onnxruntime, LiteRT or OpenVINO in a Python that reads PYTHONPATH, so "
           "without -I, -E or -S.\n";
  }
  std::string text = fmt::format("Captured {} in {}. It is private: it holds your weights and real inputs.\n",
                                 count_of(report.models.size(), "model"), report.output.string());
  for (const CaptureReport::Model& model : report.models) {
    text += fmt::format("\nFor {}, with {}:\n", printable(model.model.string()), count_of(model.samples, "sample"));
    text += indented(model.command);
  }
  return text;
}

}  // namespace biopsy
