#include "biopsy/blame.h"

#include <fmt/format.h>

#include "exec/precision.h"
#include "explain/wording.h"
#include "measure/fragility.h"
#include "report/common.h"
#include "report/costs.h"
#include "report/render.h"

namespace biopsy {

Record record_of(const BlameReport& report) {
  constexpr std::array kOutcomes = {"fails", "does_not_fail", "undecided", "out_of_budget", "drift"};
  return {"Blame",
          {{"version", kJsonVersion},
           {"fails", report.fails},
           {"outcome", kOutcomes[std::to_underlying(report.outcome)]},
           {"statement", report.statement},
           {"failure", null_unless(report.fails, report.failure)},
           {"details", report.details},
           {"cause", null_unless(report.fails, report.cause)},
           {"checks", report.checks},
           {"updated", may_be_none(report.updated)},
           {"coverage", report.coverage},
           {"precision", report.precision},
           {"fragility", report.fragility, "For drift on a device of reduced precision."},
           {"cost_hint", report.cost_hint, "A cost that is far above the reference's."},
           {"warnings", report.warnings}}};
}

std::string to_text(const BlameReport& report) {
  std::string text = printable(report.statement) + "\n" + indented(report.failure.message);
  for (const std::string& detail : report.details) text += indented(detail);
  text += to_text(report.coverage);
  if (report.cost_hint) text += to_text(*report.cost_hint);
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
