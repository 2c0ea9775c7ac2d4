// Changing the sizes in a case. Operator rules tie dimensions of equal size together far more often than not, so those
// change as one. A run of the reference weeds out the wrong guesses for free.
#pragma once

#include <map>

#include "search/search.h"

namespace biopsy::moves {

struct Resize {
  std::map<int64_t, int64_t> sizes;  ///< Old to new.
  /// Only along this axis, counted from the last as broadcasting does. Otherwise shape constants change too.
  std::optional<size_t> axis_from_end;
  int64_t offset = 0;  ///< Where the part that stays begins, along that axis.
};

/// The best case with other sizes. Nothing if it no longer runs.
std::optional<Case> resized(Search& search, const Resize& resize);

/// Works out the shapes of an edited copy of the best case again. Nothing if it no longer runs.
std::optional<Case> with_new_shapes(Search& search, Case candidate);

}  // namespace biopsy::moves
