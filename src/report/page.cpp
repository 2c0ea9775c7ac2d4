#include "report/page.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/resources.h"
#include "base/text.h"

namespace biopsy {
namespace {

using Kind = Column::Kind;

/// Nested fields become "own.cosine". JSON has no infinity, so it becomes "inf" here, where it has a meaning to show.
void flatten(const Json& object, const std::string& prefix, Json& flat) {
  for (const auto& [key, value] : object.items()) {
    if (value.is_object()) {
      flatten(value, prefix + key + ".", flat);
    } else if (value.is_number_float() && !std::isfinite(value.get<double>())) {
      flat[prefix + key] = std::isnan(value.get<double>()) ? Json() : Json(fmt::format("{}", value.get<double>()));
    } else if (!value.is_null()) {
      flat[prefix + key] = value;
    }
  }
}

Json flat_rows(const Table& table) {
  Json rows = Json::array();
  for (const Json& row : table.rows) flatten(row, "", rows.emplace_back(Json::object()));
  return rows;
}

std::string cell_text(const Json& value, Kind kind) {
  if (kind == Kind::kFlag) return value == true ? "yes" : "";
  if (value.is_null()) return kind == Kind::kText ? "" : "-";
  if (value.is_string()) return printable(value.get<std::string>());
  if (value.is_array()) return printable(fmt::format("{}", fmt::join(value.get<std::vector<std::string>>(), ", ")));
  if (kind == Kind::kInteger) return value.dump();
  if (kind == Kind::kSeconds) return format_seconds(value);
  if (kind == Kind::kBytes) return format_bytes(static_cast<uint64_t>(value));
  return kind == Kind::kCosine ? fmt::format("{:.6f}", value.get<double>())
                               : fmt::format("{:.3g}", value.get<double>());
}

/// The end of a long name says more than its start.
std::string shortened(const std::string& text) {
  constexpr size_t kWidest = 44;
  if (text.size() <= kWidest) return text;
  size_t start = text.size() - kWidest + 3;
  while ((text[start] & 0xc0) == 0x80) ++start;  // Not inside a UTF-8 character.
  return "..." + text.substr(start);
}

std::string to_text(const Table& table) {
  const Json rows = flat_rows(table);
  std::vector<std::string> lines = {"  "};
  for (const Json& row : rows) lines.emplace_back(row.value("flagged", false) ? "! " : "  ");
  for (const Column& column : table.columns) {
    std::vector<std::string> cells = {column.label};
    for (const Json& row : rows) cells.push_back(shortened(cell_text(row.value(column.key, Json()), column.kind)));
    if (std::all_of(cells.begin() + 1, cells.end(), [](const std::string& cell) { return cell.empty(); })) continue;
    const size_t width = std::ranges::max(cells, {}, &std::string::size).size();
    for (size_t i = 0; i < lines.size(); ++i) {
      lines[i] += column.kind == Kind::kText ? fmt::format("{:<{}}  ", cells[i], width)
                                             : fmt::format("{:>{}}  ", cells[i], width);
    }
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  return fmt::format("{}:\n{}\n", table.title, fmt::join(lines, "\n"));
}

std::string csv_field(const Json& value) {
  if (value.is_null()) return "";
  if (value.is_primitive() && !value.is_string()) return value.dump();
  std::string text = printable(value.is_string() ? value.get<std::string>() : dump_line(value));
  // A spreadsheet would take a name that starts like this for a formula.
  if (trim(text).find_first_of("=+-@") == 0 && text != "-inf") text.insert(0, "'");
  return '"' + replace_all(text, "\"", "\"\"") + '"';
}

}  // namespace

std::string to_text(const Page& page) {
  std::string text;
  for (const auto& [name, value] : page.facts) text += fmt::format("{:<11}{}\n", name + ":", printable(value));
  for (const Table& table : page.tables) {
    if (!table.rows.empty()) text += "\n" + to_text(table);
  }
  text += "\n";
  for (const std::string& finding : page.findings) text += printable(finding) + "\n";
  return text;
}

std::string to_csv(const Page& page) {
  std::vector<std::string> keys = {"table"};
  Json rows = Json::array();
  for (const Table& table : page.tables) {
    for (Json& row : flat_rows(table)) {
      for (const auto& [key, value] : row.items()) {
        if (!std::ranges::contains(keys, key)) keys.push_back(key);
      }
      rows.emplace_back(std::move(row))["table"] = table.name;
    }
  }
  std::string text = fmt::format("{}\n", fmt::join(keys, ","));
  for (const Json& row : rows) {
    for (const std::string& key : keys) text += csv_field(row.value(key, Json())) + (key == keys.back() ? "\n" : ",");
  }
  return text;
}

std::string to_html(const Page& page) {
  constexpr std::array kKinds = {"text", "integer", "number", "seconds", "cosine", "flag", "bytes", "status"};
  constexpr std::array kCharts = {"none", "error", "time", "harm"};
  Json tables = Json::array();
  for (const Table& table : page.tables) {
    Json columns = Json::array();
    for (const auto& [key, label, kind] : table.columns) {
      columns.push_back({{"key", key}, {"label", label}, {"kind", kKinds[std::to_underlying(kind)]}});
    }
    tables.push_back({{"name", table.name}, {"title", table.title}, {"columns", columns}, {"rows", flat_rows(table)}});
  }
  const Json data = {{"title", page.title},
                     {"negative", page.negative},
                     {"findings", page.findings},
                     {"facts", page.facts},
                     {"warnings", page.warnings},
                     {"tables", tables},
                     {"chart", {{"kind", kCharts[std::to_underlying(page.chart.kind)]}, {"title", page.chart.title}}}};
  std::string html(resource("page.html"));
  html = replace_all(html, "/*STYLE*/", resource("page.css"));
  html = replace_all(html, "/*SCRIPT*/", std::string(resource("charts.js")) + std::string(resource("page.js")));
  // Last, and without any '<', so that no name can end the element or be taken for a placeholder.
  return replace_all(html, "/*DATA*/", replace_all(dump_line(data), "<", "\\u003c"));
}

}  // namespace biopsy
