#include <fmt/format.h>

#include "report/render.h"
#include "shader/file.h"

namespace biopsy {

std::string to_text(const ShaderReport& report) {
  return report.output.empty() ? report.text : fmt::format("Wrote {}.\n", report.output.string());
}

std::string to_json(const ShaderReport& report) { return shader::File{report.shader, true}.text(); }

}  // namespace biopsy
