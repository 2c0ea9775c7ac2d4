// Where values leave float16's range.
#pragma once

#include <set>
#include <utility>

#include "exec/region_view.h"

namespace biopsy::conversion {

/// The largest magnitude among the finite numbers.
double peak_of(const Tensor& tensor);

/// Whether float16 would round a number of this size to infinity.
bool is_past_float16(double magnitude);

/// A node by the indices that users know: its region's, then its own.
using NodePlace = std::pair<int32_t, int32_t>;

/// The nodes of a recorded region with a result that is too large for float16, or that is float16 and has become
/// infinite. A runtime that computes in float32 has to round a value that is exposed, so a recording hides nothing.
std::set<NodePlace> find_float16_overflows(const RegionView& view, const Dataflow& flow);

/// Records the case, and does the same for each of its regions.
std::set<NodePlace> find_float16_overflows(const Case& subject, const Recorder& recorder);

}  // namespace biopsy::conversion
