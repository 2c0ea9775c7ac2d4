#include "biopsy/blame.h"

#include <fmt/format.h>

#include "explain/wording.h"
#include "report/common.h"
#include "report/render.h"

namespace biopsy {

std::string to_json(const BlameReport& report) {
  return dump({{"version", kJsonVersion},
               {"fails", report.fails},
               {"statement", report.statement},
               {"failure", report.fails ? json_of(report.failure) : Json()},
               {"details", report.details},
               {"cause", report.fails ? json_of(report.cause) : Json()},
               {"checks", report.checks},
               {"updated", report.updated}});
}

std::string to_text(const BlameReport& report) {
  std::string text = printable(report.statement) + "\n" + indented(report.failure.message);
  for (const std::string& detail : report.details) text += indented(detail);
  if (!report.fails) return text;
  text += "\n" + to_text(report.cause);
  return report.updated.empty() ? text : text + fmt::format("\nAdded this to {}.\n", report.updated.string());
}

std::string to_text(const Cause& cause) {
  std::string text = describe(cause) + "\n";
  if (!cause.keys.empty()) {
    text += indented(cause.workaround.empty() ? cause.keys : cause.workaround);
    if (cause.cures_original) text += describe_reach(cause) + "\n";
  }
  if (!cause.releases) return text;
  text += "\n" + describe(*cause.releases) + "\n";
  for (const std::string& line : list_tried(*cause.releases)) text += indented(line);
  return text;
}

}  // namespace biopsy
