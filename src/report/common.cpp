#include "report/common.h"

#include <fmt/format.h>

#include "base/text.h"

namespace biopsy {

std::string section(std::string_view heading, const std::vector<std::string>& lines) {
  if (lines.empty()) return "";
  std::string text = fmt::format("{}:\n", heading);
  for (const std::string& line : lines) text += "  " + printable(line) + "\n";
  return text;
}

std::string indented(std::string_view text) {
  std::string result;
  for (const std::string& line : split(text, "\n")) result += "  " + printable(line) + "\n";
  return result;
}

std::string to_text(const Disclosure& disclosure) {
  return section("Replaced", disclosure.replaced) + section("Still visible", disclosure.visible);
}

Json json_of(const Disclosure& disclosure) {
  return {{"replaced", disclosure.replaced}, {"visible", disclosure.visible}, {"warnings", disclosure.warnings}};
}

std::string to_text(const TensorSummary& summary) {
  std::string text = printable(fmt::format("{}: {}", summary.name, summary.type)) + "\n" + indented(summary.preview);
  if (summary.count < 2) return text;
  return text + fmt::format("  min {:.6g}, max {:.6g}, mean {:.6g}, deviation {:.6g}; {}, {} NaN, {} infinite\n",
                            summary.min, summary.max, summary.mean, summary.deviation, count_of(summary.zeros, "zero"),
                            summary.nans, summary.infinities);
}

Json json_of(const TensorSummary& summary) {
  return {{"name", summary.name},
          {"type", summary.type},
          {"preview", summary.preview},
          {"count", summary.count},
          {"min", summary.min},
          {"max", summary.max},
          {"mean", summary.mean},
          {"deviation", summary.deviation},
          {"zeros", summary.zeros},
          {"nans", summary.nans},
          {"infinities", summary.infinities}};
}

Json json_of(const Failure& failure) {
  return {{"kind", to_string(failure.kind)},
          {"phase", failure.phase},
          {"signal", failure.signal},
          {"exit_status", failure.exit_status},
          {"message", failure.message}};
}

}  // namespace biopsy
