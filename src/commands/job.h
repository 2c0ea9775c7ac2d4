#pragma once

#include "bundle/session.h"
#include "exec/inputs.h"

namespace biopsy {

/// One run of `reduce` or `repro`: what its failures share, the budget included.
class Job {
 public:
  Job(const ReduceOptions& asked, bool is_anonymous, const MakeExecutor& make_executor);

  /// The user's file on each sample.
  std::vector<Case> whole_cases() const;
  /// What a report starts from.
  ReduceReport blank_report() const;

  /// Makes the search forget the last failure.
  void begin_failure();
  /// Whether a resumed search has yet to come as far as it had. What it would ship is then worse than what it has.
  bool is_behind();
  /// For a search that has come to its end.
  void conclude();

  void apply_budget();
  /// Whether the budget has run out. Only the closing checks are left then.
  bool is_closing() const { return is_closing_; }
  /// False if it runs out, or has already.
  bool within_budget(const std::function<void()>& work);

  const ReduceOptions& options;
  const bool anonymous;
  const Clock::time_point start = Clock::now();
  const Graph original;
  const Inputs inputs;
  const std::vector<Path> files_read;
  PrivateFolder folder;
  const std::unique_ptr<Executor> executor;
  Setup setup;
  Search search;

 private:
  void note_reach();

  uint64_t failure_ = 0;
  bool is_closing_ = false;
};

}  // namespace biopsy
