#include "inspect/summary.h"

#include "base/text.h"
#include "graph/statistics.h"

namespace biopsy {

TensorSummary summarise(const std::string& name, const Datum& datum) {
  if (datum.kind == Datum::Kind::kNone) return {.name = name, .type = "none"};
  const std::string type = to_string(datum.type());
  if (datum.kind != Datum::Kind::kTensor)
    return {.name = name, .type = type, .preview = count_of(datum.items.size(), "item")};
  constexpr size_t kShown = 16;
  const Statistics figures = statistics(datum.tensor);
  return {.name = name,
          .type = type,
          .preview = preview(datum.tensor, kShown),
          .count = figures.count,
          .nans = figures.nans,
          .infinities = figures.infinities,
          .zeros = figures.zeros,
          .min = figures.low,
          .max = figures.high,
          .mean = figures.mean,
          .deviation = figures.spread};
}

}  // namespace biopsy
