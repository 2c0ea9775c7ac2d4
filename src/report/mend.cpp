#include "biopsy/mend.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "report/common.h"
#include "report/conversion.h"
#include "report/render.h"

namespace biopsy {

Record record_of(const MendReport::Change<double>& sqnr_db) {
  return {"Decibels", {{"before", may_be_none(sqnr_db.before)}, {"after", may_be_none(sqnr_db.after)}}};
}

Record record_of(const MendReport::Change<std::vector<OutputFigures>>& figures) {
  return {"FiguresChange(Row)", {{"before", figures.before}, {"after", figures.after}}};
}

Record record_of(const MendReport::Samples& samples) {
  return {"HeldOut", {{"samples", samples.count}, {"sqnr_db", samples.sqnr_db}, {"figures", samples.figures}}};
}

Record record_of(const MendReport::Point& point) {
  return {"CurvePoint(Row)",
          {{"segments", point.segments},
           {"bytes", point.bytes},
           {"sqnr_db", may_be_none(point.sqnr_db)},
           {"chosen", point.chosen}}};
}

namespace {

using enum Column::Kind;

Table curve_table(const MendReport& report) {
  Table table = {"curve",
                 "Size against quality",
                 {{"segments", "restored", kInteger}, {"size", "size"}, {"sqnr_db", "SQNR dB"}, {"mark", "", kText}}};
  for (const MendReport::Point& point : report.curve) {
    Json row = json_of(point);
    row.update({{"size", format_bytes(point.bytes)}, {"mark", point.chosen && report.reached ? "<- written" : ""}});
    table.rows.push_back(std::move(row));
  }
  return table;
}

Table restored_table(const MendReport& report) {
  Table table = segments_table("restored", "Restored, with the outputs' SQNR when each alone is converted");
  table.rows = json_of(report.restored);
  return table;
}

Table change_table(const MendReport& report) {
  const bool has_held_out = report.held_out.count > 0;
  const MendReport::Samples& samples = has_held_out ? report.held_out : report.searched;
  Table table = figures_table({});
  table.title = "On " + count_of(samples.count, has_held_out ? "held-out sample" : "sample");
  table.columns.insert(table.columns.begin() + 1, {"model", "model", kText});
  for (size_t i = 0; i < samples.figures.after.size(); ++i) {
    table.rows.emplace_back(json_of(samples.figures.before[i]))["model"] = "converted";
    table.rows.emplace_back(json_of(samples.figures.after[i]))["model"] = "mended";
  }
  return table;
}

std::string change_text(const MendReport::Change<double>& sqnr_db) {
  return fmt::format("from {} to {}", format_decibels(sqnr_db.before), format_decibels(sqnr_db.after));
}

std::string headline(const MendReport& report) {
  const std::string segments = count_of(report.restored.size(), "segment");
  const MendReport::Change<double>& sqnr_db = report.searched.sqnr_db;
  const bool is_of_sqnr = !std::isnan(report.target_db) && report.gates.size() <= 1;
  const std::string target = is_of_sqnr ? fmt::format("{:g} dB", report.target_db) : "a target";
  if (!report.reached && report.out_of_budget) {
    return fmt::format("The time ran out before {} was reached, so nothing was written; give a larger --max-time.",
                       target);
  }
  if (!report.reached) {
    const double most =
        report.held_out.count > 0 ? std::min(sqnr_db.after, report.held_out.sqnr_db.after) : sqnr_db.after;
    return fmt::format("{} is out of reach, so nothing was written. The most is {}, in {} with {} restored.",
                       is_of_sqnr ? target : "A target", format_decibels(most), format_bytes(report.bytes.after),
                       segments);
  }
  if (report.restored.empty()) {
    return fmt::format("The converted model has {} already, so nothing was restored.", format_decibels(sqnr_db.after));
  }
  return fmt::format("Restoring {} takes the SQNR {}, and the size from {} to {}. The original has {}.", segments,
                     change_text(sqnr_db), format_bytes(report.bytes.before), format_bytes(report.bytes.after),
                     format_bytes(report.original_bytes));
}

std::vector<std::string> findings_of(const MendReport& report) {
  std::vector<std::string> findings = {headline(report)};
  const MendReport::Samples& held_out = report.held_out;
  for (const Gate& gate : report.gates) {
    if (gate.figure != "sqnr" || report.gates.size() > 1) findings.push_back(to_text(gate));
  }
  if (held_out.count > 0 && report.has_used_held_out) {
    findings.push_back(
        fmt::format("The first choice missed a target on {}, so the search went on with all. There it goes {}; "
                    "give more samples to see how that carries over.",
                    count_of(held_out.count, "held-out sample"), change_text(held_out.sqnr_db)));
  } else if (held_out.count > 0) {
    findings.push_back(fmt::format("On {} that the search did not see, it goes {}.", count_of(held_out.count, "sample"),
                                   change_text(held_out.sqnr_db)));
  } else if (!report.out_of_budget) {
    findings.emplace_back("With one sample, none was held out. Give several to see how the result carries over.");
  }
  const auto has_setting = [](const SegmentReport& segment) { return !segment.setting.empty(); };
  if (const auto found = std::ranges::find_if(report.restored, has_setting); found != report.restored.end()) {
    findings.push_back(describe_setting(*found));
  }
  findings.append_range(report.remarks);
  findings.push_back(to_text(report.matching));
  if (std::string line = describe(report.coverage); !line.empty()) findings.push_back(std::move(line));
  return findings;
}

/// Valid Python, whatever the names hold.
std::string exclusion_text(const MendReport& report) {
  std::vector<std::string> literals;
  literals.reserve(report.exclude.size());
  for (const std::string& name : report.exclude) {
    literals.push_back(Json(name).dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace));
  }
  return fmt::format("{}=[{}]", report.exclude_option, fmt::join(literals, ", "));
}

}  // namespace

std::string to_text(const MendReport& report) {
  Page page = {.findings = findings_of(report),
               .facts = {{"Runner", fmt::format("{} ({})", report.runner, report.runtime)}},
               .tables = {curve_table(report)}};
  if (!report.reached) return to_text(page);
  page.tables.insert(page.tables.end(), {restored_table(report), change_table(report)});
  std::string text = to_text(page);
  if (!report.exclude.empty()) {
    text += fmt::format("To convert again without those nodes:\n  {}\n", exclusion_text(report));
  }
  return text + fmt::format("Wrote {}.\n", printable(report.output.string()));
}

Record record_of(const MendReport& report) {
  return {"Mending",
          {{"version", kJsonVersion},
           {"reached", report.reached, "If not, `output` is None and each `after` is that of the best model found."},
           {"out_of_budget", report.out_of_budget},
           {"target_db", may_be_none(report.target_db)},
           {"gates", report.gates},
           {"used_held_out", report.has_used_held_out},
           {"output", null_unless(report.reached, report.output)},
           {"findings", findings_of(report)},
           {"runner", report.runner},
           {"runtime", report.runtime},
           {"restored", report.restored},
           {"exclude", report.exclude},
           {"exclude_option", report.exclude_option},
           {"bytes", ByteChange{report.bytes.before, report.bytes.after}},
           {"original_bytes", report.original_bytes},
           record_of(report.searched),
           {"held_out", null_unless(report.held_out.count > 0, report.held_out)},
           {"curve", report.curve},
           {"matching", by_key(report.matching)},
           {"coverage", report.coverage},
           {"warnings", report.warnings}}};
}

}  // namespace biopsy
