#include <fmt/format.h>

#include "report/render.h"
#include "shader/file.h"

namespace biopsy {

std::string to_text(const ShaderReport& report) {
  return report.output.empty() ? report.text : fmt::format("Wrote {}.\n", report.output.string());
}

Record record_of(const ShaderReport& report) { return record_of(report.shader); }

}  // namespace biopsy
