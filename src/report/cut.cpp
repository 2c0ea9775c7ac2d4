#include <fmt/format.h>

#include <map>

#include "base/text.h"
#include "biopsy/explode.h"
#include "biopsy/extract.h"
#include "report/common.h"
#include "report/render.h"

namespace biopsy {

std::string to_text(const ExtractReport& report) {
  std::string text = fmt::format("Wrote {}: {}, {} of weights.\n", report.files.front().string(),
                                 count_of(report.nodes, "node"), format_bytes(report.weight_bytes));
  return text + section("Inputs", report.inputs) + section("Outputs", report.outputs) +
         section("Recorded values", {report.files.begin() + 1, report.files.end()});
}

Record record_of(const ExtractReport& report) {
  return {"Extraction",
          {{"version", kJsonVersion},
           {"files", report.files},
           {"nodes", report.nodes},
           {"weight_bytes", report.weight_bytes},
           {"inputs", report.inputs},
           {"outputs", report.outputs},
           {"warnings", report.warnings}}};
}

std::string to_text(const ExplodeReport& report) {
  uint64_t nodes = 0;
  uint64_t recorded = 0;
  for (const auto& piece : report.pieces) {
    nodes += piece.origins.size();
    recorded += piece.inputs.empty() ? 0 : 1;
  }
  std::string text = "Wrote " + count_of(report.pieces.size(), "piece");
  if (nodes != report.pieces.size()) text += " for " + count_of(nodes, "node");
  if (!report.recorded_with.empty())
    text += fmt::format(", {} with values recorded by {}", recorded, report.recorded_with);
  text += ".\n";
  std::map<std::string, std::pair<uint64_t, std::string>> by_op;
  for (const auto& [origin, reason] : report.skipped) ++by_op.try_emplace(origin.op, 0, reason).first->second.first;
  std::vector<std::string> lines;
  lines.reserve(by_op.size());
  for (const auto& [op, entry] : by_op) lines.push_back(fmt::format("{} {}: {}", entry.first, op, entry.second));
  return text + section(fmt::format("Skipped {}; manifest.json gives each one's reason",
                                    count_of(report.skipped.size(), "node")),
                        lines);
}

}  // namespace biopsy
