#include "biopsy/glow_scramble.h"

#include <fmt/format.h>

#include "report/common.h"
#include "report/render.h"

namespace biopsy {

std::string to_text(const GlowScrambleReport& report) {
  return section("Wrote", {report.files.begin(), report.files.end()}) +
         fmt::format("Keep the name map, {}, to yourself.\n", report.map.string()) + to_text(report.disclosure);
}

Record record_of(const GlowScrambleReport& report) {
  return {"GlowScrambling",
          {{"version", kJsonVersion}, {"files", report.files}, {"map", report.map}, {"disclosure", report.disclosure}}};
}

}  // namespace biopsy
