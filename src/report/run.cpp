#include "biopsy/run.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "exec/failure.h"
#include "exec/placement.h"
#include "graph/cache_ports.h"
#include "report/common.h"
#include "report/render.h"

namespace biopsy {
namespace {

std::string describe_outputs(const std::vector<TensorSummary>& outputs) {
  std::vector<std::string> names;
  std::vector<std::string> types;
  for (const TensorSummary& output : outputs) {
    names.push_back(output.name);
    types.push_back(output.type);
  }
  std::string text;
  for (const auto& [name, members] : group_cache_ports(names, types)) {
    TensorSummary all = outputs[members[0]];
    if (members.size() == 1) {
      text += to_text(all);
      continue;
    }
    for (const size_t member : members | std::views::drop(1)) {
      all.min = std::min(all.min, outputs[member].min);
      all.max = std::max(all.max, outputs[member].max);
      all.nans += outputs[member].nans;
      all.infinities += outputs[member].infinities;
    }
    text += printable(fmt::format("{}: {} x {}", name, members.size(), all.type));
    text += all.count == 0 ? "\n"
                           : fmt::format("; min {:.6g}, max {:.6g}, {} NaN, {} infinite\n", all.min, all.max, all.nans,
                                         all.infinities);
  }
  return text;
}

}  // namespace

std::string to_text(const RunReport& report) {
  std::string text;
  for (const auto& sample : report.samples) {
    text += fmt::format("{} ({}) loads it in {:.1f} ms and runs it in {:.1f} ms.\n", report.runner, report.runtime,
                        1e3 * sample.load_seconds, 1e3 * sample.run_seconds);
    text += describe_outputs(sample.outputs);
  }
  if (!report.placement.empty()) text += describe(report.placement) + "\n";
  if (report.failure) {
    text += fmt::format("{} ({}) {}.\n", report.runner, report.runtime, describe(*report.failure)) +
            indented(report.failure->message);
  }
  for (const Path& file : report.files) text += fmt::format("Wrote {}.\n", file.string());
  return text;
}

Record record_of(const RunReport::Sample& sample) {
  return {"Sample",
          {{"load_seconds", sample.load_seconds}, {"run_seconds", sample.run_seconds}, {"outputs", sample.outputs}}};
}

Record record_of(const RunReport& report) {
  return {"Run(WithArrays)",
          {{"version", kJsonVersion},
           {"runner", report.runner},
           {"runtime", report.runtime},
           {"samples", report.samples},
           {"failure", report.failure},
           {"files", report.files},
           {"placement", report.placement},
           {"warnings", report.warnings}}};
}

}  // namespace biopsy
