#include "report/common.h"

#include <fmt/format.h>

#include "base/text.h"

namespace biopsy {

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

}  // namespace biopsy
