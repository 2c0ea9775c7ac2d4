#include "biopsy/mend.h"

#include <fmt/ranges.h>

#include <cmath>

#include "base/text.h"
#include "report/conversion.h"
#include "report/render.h"

namespace biopsy {
namespace {

using enum Column::Kind;

template <typename T>
Json json_of(const MendReport::Change<T>& change) {
  return {{"before", change.before}, {"after", change.after}};
}

Json json_of(const MendReport::Change<std::vector<OutputFigures>>& change) {
  return {{"before", figures_table(change.before).rows}, {"after", figures_table(change.after).rows}};
}

Json json_of(const MendReport::Samples& samples) {
  return {{"samples", samples.count}, {"sqnr_db", json_of(samples.sqnr_db)}, {"figures", json_of(samples.figures)}};
}

Json json_of(const MendReport::Point& point) {
  return {{"segments", point.segments}, {"bytes", point.bytes}, {"sqnr_db", point.sqnr_db}, {"chosen", point.chosen}};
}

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
  for (const SegmentReport& segment : report.restored) table.rows.push_back(json_of(segment));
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
  if (!report.reached) {
    return fmt::format("{:g} dB is out of reach, so nothing was written. The most is {}, in {} with {} restored.",
                       report.target_db, format_decibels(sqnr_db.after), format_bytes(report.bytes.after), segments);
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
  if (held_out.count > 0) {
    const bool falls_short = report.reached && held_out.sqnr_db.after < report.target_db;
    findings.push_back(fmt::format("On {} that the search did not see, it goes {}{}.",
                                   count_of(held_out.count, "sample"), change_text(held_out.sqnr_db),
                                   falls_short ? ", which is below the target; more samples narrow that gap" : ""));
  } else {
    findings.emplace_back("With one sample, none was held out. Give several to see how the result carries over.");
  }
  findings.append_range(report.remarks);
  findings.push_back(to_text(report.matching));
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

std::string to_json(const MendReport& report) {
  Json json = {{"version", kJsonVersion},         {"reached", report.reached},
               {"target_db", report.target_db},   {"output", report.reached ? Json(report.output) : Json()},
               {"findings", findings_of(report)}, {"runner", report.runner},
               {"runtime", report.runtime},       {"restored", restored_table(report).rows},
               {"exclude", report.exclude},       {"exclude_option", report.exclude_option},
               {"bytes", json_of(report.bytes)},  {"original_bytes", report.original_bytes}};
  json.update(json_of(report.searched));
  json.update({{"held_out", report.held_out.count > 0 ? json_of(report.held_out) : Json()},
               {"curve", Json::array()},
               {"matching", json_of(report.matching)},
               {"warnings", report.warnings}});
  for (const MendReport::Point& point : report.curve) json["curve"].push_back(json_of(point));
  return dump(json);
}

}  // namespace biopsy
