// Finds the failure that a search is to keep.
#pragma once

#include <expected>

#include "reduce/session.h"

namespace biopsy {

struct Found {
  Judgement first;
  Criterion open;                       ///< Under which it was found.
  std::optional<bool> changes_outputs;  ///< Where it was found in a part of the model.
  bool is_whole_model = true;
  bool is_few_nodes = false;  ///< Then its error cannot be one that has added up.
};

struct NothingToReduce {
  ReduceReport::Outcome outcome = ReduceReport::Outcome::kDoesNotFail;
  std::string statement;
  std::vector<std::string> details;  ///< What was tried, what was left out, and what to try next.
  std::optional<ReduceReport::Hint> hint;
};

/// Looks at the whole model on each sample, then at its parts, and starts the search on the first failure. Also finds
/// out whether that is flaky, and whether it survives rewriting.
std::expected<Found, NothingToReduce> preflight(Search& search, const std::vector<Case>& samples, Criterion open,
                                                const ReduceOptions& options);

}  // namespace biopsy
