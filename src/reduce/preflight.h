#pragma once

#include <expected>

#include "reduce/search.h"

namespace biopsy {

struct NothingToReduce {
  bool file_fails = false;  ///< But the same model passes once it has been written again.
  std::string remark;
};

/// Finds the failure on the first sample that shows one, and starts the search on it. Also finds out whether it is
/// flaky, survives rewriting, and depends on the model at all.
std::expected<Observation, NothingToReduce> preflight(Search& search, const Graph& original, const Path& model,
                                                      const std::vector<Recording>& samples, const Path& scratch);

/// Checks the best candidate some more, and tells the search if it does not always fail. True in that case.
/// With no `rechecks`, it is known to have passed once.
bool detect_flakiness(Search& search, int rechecks);

}  // namespace biopsy
