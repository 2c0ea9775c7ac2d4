#include "biopsy/audit.h"

#include "cli/command.h"

namespace biopsy::cli {

Command audit_command() {
  const auto options = std::make_shared<AuditOptions>();
  return {
      .name = "audit",
      .summary = "Search a file or folder for a private model's names, text and weights",
      .example = "biopsy audit anonymous.onnx --against model.onnx",
      .options = {{"PATH", &options->path, "The file or folder that is to be sent", "", true},
                  {"--against", &options->original, "The private model", "MODEL", true},
                  {"--map", &options->map, "Lists what was kept on purpose (default: the map beside PATH)", "FILE"}},
      .run = [options](Console& console) {
        const AuditReport report = audit(*options);
        console.show(report);
        return report.hits.empty() ? kDone : kNegativeFinding;
      }};
}

}  // namespace biopsy::cli
