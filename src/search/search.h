// The engine. Moves propose cases; checking, threads, repeats and the best case live here.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <span>

#include "search/checker.h"
#include "search/proposal_cursor.h"

namespace biopsy {

/// The best case is always one that has been judged to show the target, exactly as it is.
class Search : public Checker {
 public:
  using Checker::Checker;

  /// Forgets all about the last failure, but not the checks that it took.
  void begin_anew();
  /// Seeks this failure from now on. There is no best case until one has been accepted.
  void aim(Question target, double failure_rate = 1);
  /// If the answer is a failure, makes that the target and its case the best.
  bool start_over(const Question& open);
  /// Goes on from the best case with another margin or limit for the same failure.
  void adjust(Question target) { target_ = std::move(target); }
  const Question& target() const { return target_; }

  /// Checks proposals until the cursor is over. Each that shows the target becomes the best. With several jobs, the
  /// likeliest next ones are checked ahead, but only those count that one job would have come to.
  void follow(ProposalCursor& cursor);
  using Proposal = std::function<std::optional<Case>(size_t)>;
  /// Follows proposals 0 to `count - 1` until one is accepted.
  std::optional<size_t> first_accepted(size_t count, const Proposal& propose);
  bool accepts(std::optional<Case> subject);
  /// For a failure that has become rarer than it was measured to be: tries many more times, and lowers the rate.
  bool accepts_in_the_end(Case subject);
  /// Whether the case shows the target so many times, without making it the best.
  bool shows_failure(const Case& subject, uint64_t times = 1);

  /// Checks until the case does not pass, or has passed too often for a flaky failure to hide.
  Judgement settle(const Question& question, uint64_t first_repeat = 0);

  bool has_best() const { return !accepted_.empty(); }
  const Case& first() const { return accepted_.front(); }
  const Case& best() const { return assumed_ != nullptr ? assumed_->recorded : accepted_.back(); }
  /// The best case with its values recorded and its types filled in from them. Moves start from this.
  const Case& base();
  const Dataflow& flow();

  /// How many cases have been accepted on the way to the best. `roll_back` returns to such a point.
  size_t depth() const { return accepted_.size(); }
  void roll_back(size_t depth);

  /// From now on a case is rejected only after passing often enough for 95% confidence.
  void expect_failure_rate(double rate);
  double failure_rate() const { return failure_rate_; }
  /// For when the best case, or one made from it, has not held up. Either the failure is flaky, and rejections are
  /// repeated from now on; or the check is noisy, so the search goes back to a case that holds, and repeats
  /// acceptances.
  void recover();
  /// For a case that has shown the target and now does something else `instead`. Throws a `MachineFault`.
  [[noreturn]] void lose_failure(const std::string& instead);

  const std::vector<std::string>& other_failures() const { return other_failures_; }
  bool has_met_other(Failure::Kind kind) const { return other_kinds_.contains(kind); }

  /// Why the machine has kept some case from being judged, if it has. The best may then not be the smallest.
  const std::string& fault() const { return fault_; }

 private:
  struct Attempt;
  class Lookahead;
  struct Base {
    explicit Base(Case subject) : recorded(std::move(subject)) {}
    Case recorded;
    std::optional<Dataflow> flow;
  };

  std::unique_ptr<Attempt> attempt_for(Case subject, uint64_t times);
  void replay(Attempt& attempt) const;
  void run(Attempt& attempt, const std::stop_token& stop) const;
  void control_surprise(Attempt& attempt);
  bool commit(Attempt& attempt);
  Base& current_base();
  void adopt(Case subject, const Path& files);
  void save_other_failure(const Case& subject, const Judgement& seen);
  std::string state() const override;

  Question target_;
  std::vector<Case> accepted_;
  std::optional<Base> base_;
  Base* assumed_ = nullptr;  // Stands in for the best case while a later proposal is made.

  double failure_rate_ = 1;
  bool was_steady_ = true;  // When it was found.
  uint64_t passes_to_reject_ = 1;
  uint64_t failures_to_accept_ = 1;
  std::set<std::string> real_surprises_;  // By signature.
  std::string fault_;

  std::set<std::string> other_signatures_;
  std::set<Failure::Kind> other_kinds_;
  std::vector<std::string> other_failures_;
};

/// Makes a case without the `removed` items, of which the others are `remaining`.
using Removal = std::function<std::optional<Case>(std::span<const Key> removed, const std::vector<Key>& remaining)>;

/// Removes chunks of items from the back, halving the chunk size each round and never starting over. Returns the
/// items that have to stay. It gives up once it is plain that those are more than `most_kept`.
std::vector<Key> sweep(Search& search, std::vector<Key> items, const Removal& remove, size_t most_kept = SIZE_MAX);

}  // namespace biopsy
