// The engine. Passes propose candidates; checking, threads, the journal, budgets and progress all live here.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>

#include "reduce/candidate.h"
#include "reduce/check.h"
#include "reduce/journal.h"

namespace biopsy {

struct SearchSettings {
  Path folder;  ///< Gets `best/`, `other/` and scratch files.
  Recorder recorder;
  size_t jobs = 1;
  std::optional<uint64_t> max_checks;
  std::optional<double> max_seconds;
  ProgressListener progress;
};

/// Thrown out of a pass when the budget is spent. The best candidate so far stands.
struct OutOfBudget : std::exception {};

class Search {
 public:
  Search(Check& check, Journal journal, SearchSettings settings);

  /// One check of a model that is on disk already. `repeat` tells repeated checks apart in the journal; without it
  /// the journal is not used.
  Observation observe_file(const Candidate& candidate, const Path& model, const Path& inputs,
                           std::optional<uint64_t> repeat);
  /// Looks for this failure from now on.
  void start(Candidate original, const Observation& first);
  bool is_target(const Observation& seen) const {
    return seen.failure && seen.conclusive && seen.signature == signature_;
  }

  /// From now on a candidate is rejected only after passing often enough for 95% confidence.
  void expect_failure_rate(double rate);
  /// Checks the best candidate again, up to `most` times, and counts how often it fails.
  int count_failures_of_best(int most);

  using Proposal = std::function<std::optional<Candidate>(size_t)>;
  /// Checks proposals 0 to `count - 1` until one fails in the same way, and makes that the best. With several jobs,
  /// later proposals are checked ahead, but only the results up to the accepted one count.
  std::optional<size_t> first_accepted(size_t count, const Proposal& propose);
  bool accepts(std::optional<Candidate> candidate);
  /// Checks without making it the best.
  bool shows_failure(const Candidate& candidate);
  /// Goes back to an earlier candidate that is known to fail.
  void set_best(Candidate candidate);

  const Candidate& best() const { return best_; }
  /// The dataflow of the best candidate, whose values are recorded first if they are stale.
  const Dataflow& flow();
  const Recorder& recorder() const { return settings_.recorder; }
  void set_stage(std::string stage) { stage_ = std::move(stage); }
  /// Lets the closing steps run after the budget is spent.
  void ignore_budget(bool ignore) { ignores_budget_ = ignore; }

  /// Whether the time so far, or the checks so far and `more`, have reached this share of the budget.
  bool has_spent(double share, uint64_t more = 0) const;

  uint64_t checks() const { return checks_; }
  uint64_t acceptances() const { return acceptances_; }
  double failure_rate() const { return failure_rate_; }
  const std::vector<std::string>& other_failures() const { return other_failures_; }

 private:
  struct Attempt;

  void run(Attempt& attempt, const std::stop_token& stop) const;
  void run_all(std::vector<Attempt>& attempts) const;
  bool commit(Attempt& attempt);
  void adopt(Attempt& attempt);
  void count_check(std::optional<uint64_t> trial, const Observation& seen);
  void count_checks(const Attempt& attempt);
  void save_other_failure(const Candidate& candidate, const Observation& seen);
  bool out_of_budget() const { return !ignores_budget_ && has_spent(1); }

  Check& check_;
  Journal journal_;
  SearchSettings settings_;
  ScratchFolder scratch_;
  Clock::time_point started_ = Clock::now();

  Candidate best_;
  std::optional<Dataflow> flow_;
  std::string signature_;
  double failure_rate_ = 1;
  uint64_t tries_ = 1;
  uint64_t rechecks_ = 0;

  std::string stage_;
  bool ignores_budget_ = false;
  uint64_t checks_ = 0;
  uint64_t acceptances_ = 0;
  std::set<uint64_t> counted_;
  std::set<std::string> other_signatures_;
  std::vector<std::string> other_failures_;
};

/// Makes a candidate without the `removed` items, of which the others are `remaining`.
using Removal =
    std::function<std::optional<Candidate>(std::span<const Key> removed, const std::vector<Key>& remaining)>;

/// Removes chunks of items from the back, halving the chunk size each round and never starting over. Returns the
/// items that have to stay.
std::vector<Key> sweep(Search& search, std::vector<Key> items, const Removal& remove);

}  // namespace biopsy
