// Finds the failure that a search is to keep.
#pragma once

#include <expected>

#include "bundle/session.h"
#include "explain/cure.h"

namespace biopsy {

struct Found {
  Case subject;
  Judgement first;
  Criterion open;                       ///< Under which it was found.
  std::optional<bool> changes_outputs;  ///< Where it was found in a part of the model.
  bool is_whole_model = true;
  bool is_few_nodes = false;     ///< Then its error cannot be one that has added up.
  std::optional<Patient> whole;  ///< The user's model, where `subject` is a window of it that fails alike.

  /// A cured case may get much further than the failing one, so its timeout stays.
  Patient patient() const;
};

struct NothingToReduce {
  ReduceReport::Outcome outcome = ReduceReport::Outcome::kDoesNotFail;
  std::string statement;
  std::vector<std::string> details;  ///< What was tried, what was left out, and what to try next.
  std::optional<ReduceReport::Hint> hint;
};

/// `open`, with the reference that gives the `--expected` outputs if there are any.
std::expected<Criterion, NothingToReduce> trusted_criterion(Search& search, const std::vector<Case>& samples,
                                                            const Criterion& open, const ReduceOptions& options);

/// Looks at the whole model on each sample, then at its parts, and aims the search at the first failure. Also finds out
/// whether that is flaky.
std::expected<Found, NothingToReduce> confirm_failure(Search& search, const std::vector<Case>& samples, Criterion open,
                                                      const ReduceOptions& options, bool has_generated_inputs);

/// The same, and then makes the case, as biopsy writes it, the search's best.
std::expected<Found, NothingToReduce> preflight(Search& search, const std::vector<Case>& samples, Criterion open,
                                                const ReduceOptions& options, bool has_generated_inputs = false);

}  // namespace biopsy
