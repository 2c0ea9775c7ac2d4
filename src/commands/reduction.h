#pragma once

#include "bundle/shipping.h"
#include "commands/job.h"
#include "find/hearing.h"

namespace biopsy {

/// One failure, from its first confirmation to its folder.
class Reduction {
 public:
  explicit Reduction(Job& job);

  /// Looks at the user's file, and lets `--expected` choose the reference. Returns the report if there is nothing to
  /// reduce.
  std::optional<ReduceReport> find_failure();
  /// The same for a part of the model.
  std::optional<ReduceReport> find_failure_in(const std::vector<Case>& samples, bool has_generated_inputs);

  /// Makes the search's best case as small as the budget allows. Returns the report if that shows the reference to be
  /// the wrong side, and the runner has no other failure.
  std::optional<ReduceReport> shrink();

  struct Result {
    ReduceReport report;
    std::optional<Shipped> shipped;
  };
  /// Anonymises the best case, finds its cause, and writes it to the new `folder`. Advice names `best` as the place
  /// of a model that cannot be shipped.
  Result finish(const Path& folder, const Path& best);
  /// The report of a resumed search whose budget has run out while it is behind.
  ReduceReport fall_short();

 private:
  using Ending = ReduceReport::Outcome;

  std::optional<ReduceReport> look_at(const std::vector<Case>& samples, bool has_generated_inputs);
  std::optional<ReduceReport> unless_out_of_budget(const std::function<std::optional<ReduceReport>()>& look);
  std::vector<Key> where_recording_ends();
  void shrink_structure();
  /// A witness takes the place of a default reference that it contradicts, if the runner is wrong too.
  Review review_reference();
  /// One that biopsy has turned to, and not the usual reference.
  bool is_witness(const Side& side) const;
  std::optional<ReduceReport> look_again_with(const Side& witness);
  /// Sentences on whose an error is, or on who vouches for the expected values. The error says why nobody does.
  std::expected<std::vector<std::string>, std::string> gather_testimony();
  std::expected<moves::Anonymization, moves::Lost> anonymize();
  /// Whether the best case is a hang or a blow-up by the limit that the result claims, and not only by the search's.
  bool outlasts_longer_limit();
  /// False if no size outlasts that.
  bool shrink_sizes(std::optional<moves::Anonymization>& anonymization);
  Cause name_cause();
  /// The error says why the result did not hold up.
  std::expected<Result, std::string> anonymize_and_ship(const Path& folder);

  ReduceReport end(Ending ending, std::string statement);
  ReduceReport refuse(const std::string& reason, std::string_view flag);
  ReduceReport run_out(std::string_view when);

  Job& job_;
  const ReduceOptions& options_;
  Search& search_;
  ReduceReport report_;
  Fails found_;
  std::vector<Case> samples_;
  bool has_generated_inputs_ = false;
  bool is_in_a_part_ = false;
  std::string where_best_is_;
};

}  // namespace biopsy
