#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "bundle/repro_folder.h"
#include "exec/precision.h"
#include "explain/wording.h"
#include "measure/fragility.h"
#include "report/common.h"
#include "report/costs.h"
#include "report/render.h"

namespace biopsy {

namespace {

std::string closing_line(const ReduceReport& report, bool ran_script) {
  if (!report.anonymous) {
    return fmt::format("Wrote {}. It holds original names, weights and activations.\n", report.output.string());
  }
  return fmt::format("Wrote {}, {}. Keep {} to yourself.\n", report.output.string(),
                     ran_script ? "verified and audited" : "checked and audited", report.private_folder.string());
}

std::string list_findings(const ReduceReport& report) {
  std::string text = printable(report.statement) + "\n";
  for (const std::string& detail : report.details) text += indented(detail);
  text += to_text(report.coverage);
  for (const ReduceReport& finding : report.findings) {
    const std::string places = count_of(finding.count, "place");
    if (finding.output.empty()) {
      text += fmt::format("\nOne in {} has no folder.\n{}", places, indented(finding.statement));
      continue;
    }
    text += fmt::format("\n{}: {}, in {}\n", finding.output.string(), printable(finding.title), places);
    text += indented(finding.failure.message);
    if (finding.cause.kind != Cause::Kind::kUnknown) text += indented(describe(finding.cause));
    text += indented(finding.cause.workaround);
    for (const std::string& item : finding.original_data) text += indented("It includes " + item + ".");
    for (const std::string& warning : finding.disclosure.warnings) text += indented("Warning: " + warning);
  }
  if (report.out_of_budget) text += "\nRepeat the command with --resume and a larger budget to go on.\n";
  if (report.output.empty()) return text;
  const auto ran_script = [](const ReduceReport& finding) { return finding.ran_script || finding.output.empty(); };
  text += fmt::format("\nThat took {}. Each folder's REPORT.md lists what it discloses.\n",
                      count_of(report.checks, "check"));
  return text + closing_line(report, std::ranges::all_of(report.findings, ran_script));
}

}  // namespace

Record record_of(const ReduceReport::Hint& hint) {
  return {"Hint(Row)", {{"node", hint.node}, {"command", hint.command, "Reduces the disagreement."}}};
}

Record record_of(const ReduceReport& report) {
  return {"Reduction",
          {shareable_record(report),
           {"weight_bytes", ByteChange{report.before.bytes, report.after.bytes}},
           {"graph", report.graph},
           {"original_data", report.original_data},
           {"other_failures", report.other_failures},
           {"hint", report.hint, "A node on which implementations disagree."},
           {"cost_hint", report.cost_hint, "A cost that is far above the reference's."},
           {"output", may_be_none(report.output), R"(None unless `outcome` is "written"; `statement` then says why.)"},
           {"private_folder", may_be_none(report.private_folder)},
           {"coverage", report.coverage},
           {"fragility", report.fragility, "For drift on a device of reduced precision."},
           {"warnings", report.warnings},
           {"count", report.count, "For one of the `findings`: in how many places of the model it occurs."},
           {"findings", report.findings, "With `all`, one for each distinct failure."}}};
}

std::string to_text(const ReduceReport& report) {
  if (!report.findings.empty()) return list_findings(report);
  std::string text = printable(report.statement) + "\n";
  const bool is_written = report.outcome == ReduceReport::Outcome::kWritten;
  if (is_written) text += indented(report.failure.message);
  for (const std::string& detail : report.details) text += indented(detail);
  if (is_written && report.failure_rate < 1)
    text += fmt::format("  It is flaky, and fails in about {:.0f}% of runs.\n", 100 * report.failure_rate);
  text += to_text(report.coverage);
  if (report.hint) text += "\nTo reduce that disagreement:\n" + indented(report.hint->command);
  if (report.cost_hint) text += to_text(*report.cost_hint);
  if (!is_written) return text;
  text += fmt::format("\nReduced from {} and {} to {} and {}, in {}{}\n", count_of(report.before.nodes, "node"),
                      format_bytes(report.before.bytes), count_of(report.after.nodes, "node"),
                      format_bytes(report.after.bytes), count_of(report.checks, "check"),
                      report.out_of_budget ? ". The budget ran out; --resume goes on." : ":");
  constexpr uint64_t kMostListed = 12;
  if (report.after.nodes <= kMostListed) text += indented(report.graph);
  if (report.cause.kind != Cause::Kind::kUnknown) text += "\n" + to_text(report.cause);
  text += "\n" + section("Original data that the failure needs", report.original_data);
  if (report.anonymous) text += to_text(report.disclosure) + "\n";
  text += section("Other failures met on the way, saved in " + report.private_folder.string(), report.other_failures);
  return text + closing_line(report, report.ran_script);
}

}  // namespace biopsy
