#include <fmt/format.h>

#include "base/text.h"
#include "reduce/repro_folder.h"
#include "report/common.h"
#include "report/render.h"

namespace biopsy {

std::string to_json(const ReduceReport& report) {
  Json json = shareable_json(report);
  json.update({{"weight_bytes", {{"before", report.before.bytes}, {"after", report.after.bytes}}},
               {"graph", report.graph},
               {"original_data", report.original_data},
               {"other_failures", report.other_failures},
               {"hint", report.hint ? Json{{"node", report.hint->node}, {"command", report.hint->command}} : Json()},
               {"output", report.output},
               {"private_folder", report.private_folder}});
  return dump(json);
}

std::string to_text(const ReduceReport& report) {
  std::string text = printable(report.statement) + "\n";
  if (report.outcome == ReduceReport::Outcome::kWritten) text += indented(report.failure.message);
  for (const std::string& detail : report.details) text += indented(detail);
  if (report.hint) text += "\nTo reduce that disagreement:\n" + indented(report.hint->command);
  if (report.outcome != ReduceReport::Outcome::kWritten) return text;
  if (report.failure_rate < 1)
    text += fmt::format("  It is flaky, and fails in about {:.0f}% of runs.\n", 100 * report.failure_rate);
  text += fmt::format("\nReduced from {} and {} to {} and {}, in {}{}\n", count_of(report.before.nodes, "node"),
                      format_bytes(report.before.bytes), count_of(report.after.nodes, "node"),
                      format_bytes(report.after.bytes), count_of(report.checks, "check"),
                      report.out_of_budget ? ". The budget ran out; --resume goes on." : ":");
  constexpr uint64_t kMostListed = 12;
  if (report.after.nodes <= kMostListed) text += indented(report.graph);
  text += "\n" + section("Original data that the failure needs", report.original_data);
  if (report.anonymous) text += to_text(report.disclosure) + "\n";
  text += section("Other failures met on the way, saved in " + report.private_folder.string(), report.other_failures);
  if (!report.anonymous)
    return text + fmt::format("Wrote {}. It holds original names, weights and activations.\n", report.output.string());
  return text + fmt::format("Wrote {}, {}. Keep {} to yourself.\n", report.output.string(),
                            report.ran_script ? "verified and audited" : "checked and audited",
                            report.private_folder.string());
}

}  // namespace biopsy
