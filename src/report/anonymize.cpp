#include <fmt/format.h>

#include "base/text.h"
#include "biopsy/audit.h"
#include "biopsy/scramble.h"
#include "report/common.h"
#include "report/render.h"

namespace biopsy {

std::string to_text(const ScrambleReport& report) {
  return fmt::format("Wrote {}. Keep its name map, {}, to yourself.\n", report.model.string(), report.map.string()) +
         section("Renamed data", {report.data.begin(), report.data.end()}) + to_text(report.disclosure);
}

Record record_of(const ScrambleReport& report) {
  return {"Scrambling",
          {{"version", kJsonVersion},
           {"model", report.model},
           {"map", report.map},
           {"data", report.data},
           {"disclosure", report.disclosure}}};
}

std::string to_text(const UnscrambleReport& report) {
  if (report.output.empty()) return report.text;
  return fmt::format("Wrote {}, with {} put back.\n", report.output.string(), count_of(report.replaced, "name"));
}

Record record_of(const UnscrambleReport& report) {
  return {"Unscrambling",
          {{"version", kJsonVersion},
           {"text", report.text},
           {"replaced", report.replaced},
           {"output", may_be_none(report.output)},
           {"warnings", report.warnings}}};
}

std::string to_text(const AuditReport& report) {
  std::vector<std::string> hits;
  hits.reserve(report.hits.size());
  for (const auto& hit : report.hits) hits.push_back(fmt::format("{}, {}: {}", hit.file, hit.place, hit.secret));
  const std::string searched = fmt::format("{} ({})", count_of(report.files, "file"), format_bytes(report.bytes));
  return section("Disclosed on purpose, by " + report.map.string(), report.disclosed) + section("Found", hits) +
         (hits.empty() ? fmt::format("No leak in {}.\n", searched)
                       : fmt::format("{} in {}.\n", count_of(hits.size(), "leak"), searched));
}

Record record_of(const AuditReport::Hit& hit) {
  return {"Hit", {{"file", hit.file}, {"place", hit.place}, {"secret", hit.secret}}};
}

Record record_of(const AuditReport& report) {
  return {"Audit",
          {{"version", kJsonVersion},
           {"hits", report.hits},
           {"disclosed", report.disclosed},
           {"files", report.files},
           {"bytes", report.bytes},
           {"map", may_be_none(report.map)}}};
}

}  // namespace biopsy
