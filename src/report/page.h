// Measurements as findings and tables. The terminal, CSV and HTML all show the rows that the JSON document has.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/json.h"

namespace biopsy {

struct BenchReport;
struct CompareReport;

struct Column {
  enum class Kind : uint8_t { kText, kInteger, kNumber, kSeconds, kCosine, kFlag, kBytes, kStatus };
  std::string key;  ///< A path into a row, such as "own.cosine".
  std::string label;
  Kind kind = Kind::kNumber;
};

struct Table {
  std::string name;  ///< Its key in the JSON document.
  std::string title;
  std::vector<Column> columns;  ///< For people. CSV, and a row's details in HTML, have every field.
  Json rows = Json::array();    ///< One whose `flagged` is true stands out.
};

/// Draws the last table.
struct Chart {
  enum class Kind : uint8_t { kNone, kErrorAlongGraph, kTimePerOperator, kHarmAlongModel };
  Kind kind = Kind::kNone;
  std::string title;
};

struct Page {
  std::string title;
  bool negative = false;
  std::vector<std::string> findings;  ///< The first is the headline.
  std::vector<std::pair<std::string, std::string>> facts;
  std::vector<std::string> warnings;
  std::vector<Table> tables;
  Chart chart;
};

Page page_of(const BenchReport& report);
Page page_of(const CompareReport& report);

/// Facts, tables and findings.
std::string to_text(const Page& page);
/// The rows of all tables under one header. The first column names the table.
std::string to_csv(const Page& page);
/// One file that loads nothing else.
std::string to_html(const Page& page);

}  // namespace biopsy
