#include "report/check.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "exec/failure.h"
#include "report/render.h"

namespace biopsy {
namespace {

using Status = CheckCell::Status;
using enum Column::Kind;

struct BugRow {
  CheckReport::Bug bug;
  std::vector<CheckCell> cells;
};

Record record_of(const BugRow& row) {
  return {"DistinctFailure(Row)",
          {{"id", row.bug.id, "The same in each run."},
           {"title", row.bug.title},
           {"new", std::ranges::any_of(row.cells, &CheckCell::is_new)},
           {"repro", may_be_none(row.bug.repro)},
           {"why_no_repro", may_be_none(row.bug.why_no_repro)},
           {"cells", row.cells}}};
}

std::vector<BugRow> bug_rows(const CheckReport& report) {
  std::vector<BugRow> rows;
  for (const CheckReport::Bug& bug : report.failures) {
    BugRow& row = rows.emplace_back(bug);
    for (const uint64_t position : bug.cells) row.cells.push_back(report.cells[position]);
  }
  return rows;
}

/// A runtime's message ends with the cause, after the places that it has passed through.
std::string gist_of(const std::string& message) {
  constexpr size_t kLongest = 200;
  const std::vector<std::string> lines = split(message, "\r\n");
  const std::string last = lines.empty() ? "" : lines.back();
  const size_t start = last.size() > kLongest ? last.find(' ', last.size() - kLongest) : std::string::npos;
  return start == std::string::npos ? last : "..." + last.substr(start);
}

std::string account_of(const CheckCell& cell) {
  return cell.failure && !cell.failure->message.empty() ? cell.statement + " " + cell.failure->message : cell.statement;
}

Table bug_table(const CheckReport& report) {
  Table table = {"failures",
                 "Distinct failures",
                 {{"id", "id", kText},
                  {"title", "failure", kText},
                  {"count", "cells", kInteger},
                  {"gist", "message", kText},
                  {"repro", "repro", kText}}};
  for (const auto& [bug, cells] : bug_rows(report)) {
    table.rows.push_back({{"id", bug.id},
                          {"title", bug.title},
                          {"count", cells.size()},
                          {"flagged", report.has_baseline && std::ranges::any_of(cells, &CheckCell::is_new)},
                          {"gist", gist_of(cells[0].failure->message)},
                          {"message", cells[0].failure->message},
                          {"models", cells | std::views::transform(&CheckCell::model) | std::ranges::to<std::set>()},
                          {"repro", bug.repro.string() + bug.why_no_repro}});
  }
  return table;
}

Table matrix(const CheckReport& report) {
  constexpr std::array kWords = {"pass", "fail", "unknown"};
  Table table = {"matrix", "Models", {{"model", "model", kText}}};
  for (const CheckCell& cell : report.cells) {
    const std::string label = column_of(cell).empty() ? "runner" : column_of(cell);
    const std::string key = "on " + label;
    if (!std::ranges::contains(table.columns, key, &Column::key)) table.columns.push_back({key, label, kStatus});
    if (table.rows.empty() || table.rows.back()["model"] != cell.model) table.rows.push_back({{"model", cell.model}});
    const std::string_view mark = report.has_baseline && cell.is_new ? ", new" : "";
    table.rows.back()[key] =
        fmt::format("{}{}{}", kWords[std::to_underlying(cell.status)], cell.bug.empty() ? "" : " " + cell.bug, mark);
    if (cell.status != Status::kPass) table.rows.back()["why, " + key] = account_of(cell);
  }
  return table;
}

std::string name_of(const CheckCell& cell) {
  return column_of(cell).empty() ? cell.model : cell.model + " on " + column_of(cell);
}

std::string escaped(const std::string& text) {
  std::string result = printable(text);
  for (const auto& [letter, entity] : {std::pair("&", "&amp;"), {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}})
    result = replace_all(std::move(result), letter, entity);
  return result;
}

}  // namespace

Page page_of(const CheckReport& report) {
  const auto count = [&](Status status) { return std::ranges::count(report.cells, status, &CheckCell::status); };
  Page page = {.title = "biopsy check" + (report.shard.empty() ? "" : ", shard " + report.shard),
               .negative = report.failed(),
               .tables = {bug_table(report), matrix(report)}};
  page.findings.push_back(fmt::format("Of {}, {} pass, {} fail with {}, and {} are unknown.",
                                      count_of(report.cells.size(), "cell"), count(Status::kPass), count(Status::kFail),
                                      count_of(report.failures.size(), "distinct failure"), count(Status::kUnknown)));
  if (report.has_baseline) {
    page.findings.push_back(fmt::format("Against the baseline: {} new, {} fixed.",
                                        std::ranges::count(report.cells, true, &CheckCell::is_new),
                                        report.fixed.size()));
  }
  for (const CheckCell& cell : report.fixed) page.findings.push_back(fmt::format("Fixed: {}.", name_of(cell)));
  for (const CheckCell& cell : report.cells) {
    const bool is_listed = std::ranges::contains(page.facts | std::views::keys, column_of(cell));
    if (!is_listed && !cell.runtime.empty()) page.facts.emplace_back(column_of(cell), cell.runtime);
  }
  return page;
}

std::string to_junit(const CheckReport& report) {
  std::string tests;
  std::map<std::string, size_t> counts;
  for (const CheckCell& cell : report.cells) {
    std::string ending;
    if (cell.status != Status::kPass) {
      const char* element = !cell.is_new ? "skipped" : cell.status == Status::kFail ? "failure" : "error";
      ++counts[element];
      ending = fmt::format(R"(<{} message="{}"/>)", element, escaped(account_of(cell)));
    }
    tests += fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.3f}">{}</testcase>)",
                         escaped(column_of(cell)), escaped(cell.model), cell.seconds, ending);
    tests += "\n";
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="biopsy check" tests="{}" failures="{}" errors="{}" skipped="{}">
{}  </testsuite>
</testsuites>
)",
                     report.cells.size(), counts["failure"], counts["error"], counts["skipped"], tests);
}

std::string to_text(const CheckReport& report) {
  constexpr size_t kMostListed = 10;
  std::string text;
  for (const auto& [bug, cells] : bug_rows(report)) {
    if (std::ranges::none_of(cells, &CheckCell::is_new)) continue;
    std::vector<std::string> names = cells | std::views::transform(&CheckCell::model) | std::ranges::to<std::vector>();
    text += fmt::format("{} {}\n", bug.id, printable(bug.title)) + indented(gist_of(cells[0].failure->message));
    text += indented("In " + list_of(names, 4)) + indented(bug.why_no_repro);
    if (!bug.repro.empty()) text += indented("Its repro is " + bug.repro.string());
  }
  const auto is_open = [](const CheckCell& cell) { return cell.is_new && cell.status == Status::kUnknown; };
  for (const CheckCell& cell : report.cells | std::views::filter(is_open) | std::views::take(kMostListed))
    text += fmt::format("Unknown: {}\n", printable(name_of(cell))) + indented(cell.statement);
  if (!text.empty()) text += "\n";
  for (const std::string& finding : page_of(report).findings) text += printable(finding) + "\n";
  return text + fmt::format("Wrote {}, which has every cell.\n", (report.output / "index.html").string());
}

Record record_of(const CheckReport& report) {
  return {"Check",
          {{"version", kJsonVersion},
           {"failed", report.failed()},
           {"shard", may_be_none(report.shard)},
           {"cells", report.cells},
           {"failures", bug_rows(report)},
           {"fixed", report.fixed, "The baseline's cells that pass now."},
           {"warnings", report.warnings}}};
}

}  // namespace biopsy
