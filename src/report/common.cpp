#include "report/common.h"

#include <fmt/ranges.h>

#include "base/text.h"

namespace biopsy {

std::string to_text(const TensorSummary& summary) {
  std::string text = printable(fmt::format("{}: {}", summary.name, summary.type)) + "\n" + indented(summary.preview);
  if (summary.count < 2) return text;
  return text + fmt::format("  min {:.6g}, max {:.6g}, mean {:.6g}, deviation {:.6g}; {}, {} NaN, {} infinite\n",
                            summary.min, summary.max, summary.mean, summary.deviation, count_of(summary.zeros, "zero"),
                            summary.nans, summary.infinities);
}

Record record_of(const TensorSummary& summary) {
  return {"TensorSummary",
          {{"name", summary.name},
           {"type", summary.type},
           {"preview", summary.preview},
           {"count", summary.count},
           {"min", summary.min},
           {"max", summary.max},
           {"mean", summary.mean},
           {"deviation", summary.deviation},
           {"zeros", summary.zeros},
           {"nans", summary.nans},
           {"infinities", summary.infinities}}};
}

std::string describe(const Coverage& coverage) {
  if (coverage.samples == 0) return "";
  const std::string judged =
      fmt::format("Judged {} of {}, {} of {} and {} of {}.", coverage.nodes_judged, count_of(coverage.nodes, "node"),
                  coverage.outputs_judged, count_of(coverage.outputs, "output"), coverage.samples_judged,
                  count_of(coverage.samples, "sample"));
  std::vector<std::string> gaps;
  gaps.reserve(coverage.unjudged.size());
  for (const auto& [reason, count] : coverage.unjudged) gaps.push_back(fmt::format("{} ({})", reason, count));
  return gaps.empty() ? judged : fmt::format("{} Not judged: {}.", judged, fmt::join(gaps, "; "));
}

std::vector<std::string> describe_unwitnessed(const Coverage& coverage) {
  if (coverage.unwitnessed.empty()) return {};
  std::vector<std::string> operators;
  operators.reserve(coverage.unwitnessed.size());
  for (const auto& [op, count] : coverage.unwitnessed) operators.push_back(fmt::format("{} ({})", op, count));
  return {fmt::format("These had no independent witness, so a kernel that is always wrong would not show: {}.",
                      fmt::join(operators, ", ")),
          "To add one: " + coverage.witness_command};
}

std::string to_text(const Coverage& coverage) {
  const std::string line = printable(describe(coverage));
  std::string text = line.empty() ? "" : line + "\n";
  for (const std::string& more : describe_unwitnessed(coverage)) text += printable(more) + "\n";
  return text;
}

Record record_of(const Coverage::Operator& entry) {
  return {"Unwitnessed", {{"op", entry.op}, {"count", entry.count}}};
}

Record record_of(const Coverage::Gap& gap) { return {"Gap", {{"reason", gap.reason}, {"count", gap.count}}}; }

Record record_of(const Coverage& coverage) {
  return {"Coverage",
          {{"nodes", coverage.nodes},
           {"nodes_judged", coverage.nodes_judged},
           {"outputs", coverage.outputs},
           {"outputs_judged", coverage.outputs_judged},
           {"samples", coverage.samples},
           {"samples_judged", coverage.samples_judged},
           {"unjudged", coverage.unjudged},
           {"nodes_witnessed", coverage.nodes_witnessed, "Held alone against a witness that can give a verdict."},
           {"unwitnessed", coverage.unwitnessed, "The operators that no independent witness could judge."},
           {"witness_command", coverage.witness_command, "Adds one for those."}}};
}

Record record_of(const ByteChange& bytes) { return {"Change", {{"before", bytes.before}, {"after", bytes.after}}}; }

}  // namespace biopsy
