// Following a cursor with several jobs. Each answer leads to another proposal, so what lies ahead is a tree, of which
// the likeliest steps are checked at once. Each step depends on those before it, so four jobs take about 2.5 steps
// a round.
#include <algorithm>
#include <deque>

#include "base/error.h"
#include "base/parallel.h"
#include "search/attempt.h"

namespace biopsy {

class Search::Lookahead {
 public:
  Lookahead(Search& search, ProposalCursor& cursor) : search_(search), cursor_(cursor) {}

  /// Takes the cursor at least one step further.
  void run() && {
    if (!find_proposal(cursor_, steps_.emplace_back())) return;
    if (search_.settings().jobs > 1 && !steps_.front().attempt->is_decided) grow();
    search_.keep_to_budget();
    parallel_for(steps_.size(), steps_.size(), [&](size_t i) { check(steps_[i]); });
    commit();
  }

 private:
  struct Step {
    std::unique_ptr<Attempt> attempt;
    std::unique_ptr<ProposalCursor> cursor;  // At this proposal.
    std::shared_ptr<Base> assumed;           // What it was made from, unless that is the best case.
    size_t passed_over = 0;                  // Places before it at which the cursor had nothing to propose.
    std::array<Step*, 2> next{};             // After a rejection, and after an acceptance.
    std::stop_source stop;
    std::exception_ptr error;  // Counts only if the step is reached.
  };
  struct Branch {
    Step* from;
    bool is_accepted;
    double chance;  // Of being reached.
  };
  /// Puts a case in the place of the best one for as long as it lives.
  struct Assumption {
    Assumption(Search& changed, Base* base) : search(changed) { search.assumed_ = base; }
    Assumption(const Assumption&) = delete;
    Assumption& operator=(const Assumption&) = delete;
    ~Assumption() { search.assumed_ = nullptr; }
    Search& search;
  };

  /// False if the cursor comes to its end instead.
  bool find_proposal(ProposalCursor& cursor, Step& step) {
    const Assumption assumption(search_, step.assumed.get());
    while (!cursor.is_over()) {
      check_interrupt();
      if (std::optional<Case> subject = cursor.propose()) {
        step.attempt = search_.attempt_for(std::move(*subject), search_.failures_to_accept_);
        search_.replay(*step.attempt);
        return true;
      }
      cursor.advance(false);
      ++step.passed_over;
    }
    return false;
  }

  void add_branches(Step& step, double chance) {
    double of_acceptance = step.cursor->chance_of_acceptance();
    if (step.attempt->is_decided) of_acceptance = step.attempt->is_accepted ? 1 : 0;
    if (of_acceptance < 1) branches_.push_back({&step, false, chance * (1 - of_acceptance)});
    // A stale case would have to be recorded first, which takes as long as a check.
    if (of_acceptance > 0 && !step.attempt->trial.subject().stale) {
      branches_.push_back({&step, true, chance * of_acceptance});
    }
  }

  void grow() {
    constexpr size_t kMostStepsPerJob = 4;  // A step that the journal answers takes no job, but it holds a graph.
    const size_t jobs = search_.settings().jobs;
    steps_.front().cursor = cursor_.copy();
    add_branches(steps_.front(), 1);
    size_t busy = 1;
    while (busy < jobs && !branches_.empty() && steps_.size() < kMostStepsPerJob * jobs) {
      const auto likeliest = std::ranges::max_element(branches_, {}, &Branch::chance);
      const auto [from, is_accepted, chance] = *likeliest;
      branches_.erase(likeliest);
      Step step = {.cursor = from->cursor->copy(), .assumed = from->assumed};
      step.cursor->advance(is_accepted);
      if (step.cursor->is_over()) continue;
      if (is_accepted) step.assumed = std::make_shared<Base>(from->attempt->trial.subject());
      try {
        if (!find_proposal(*step.cursor, step)) continue;
      } catch (const Error&) {
        continue;  // It is thrown again if the cursor comes this way.
      }
      if (!step.attempt->is_decided) ++busy;
      from->next[is_accepted ? 1 : 0] = &steps_.emplace_back(std::move(step));
      add_branches(steps_.back(), chance);
    }
  }

  static void cancel(Step* step) {
    if (step == nullptr) return;
    step->stop.request_stop();
    std::ranges::for_each(step->next, cancel);
  }

  void check(Step& step) const {
    try {
      search_.run(*step.attempt, step.stop.get_token());
      cancel(step.next[step.attempt->is_accepted ? 0 : 1]);
    } catch (const Cancelled&) {  // NOLINT(bugprone-empty-catch)
      // An earlier answer has led elsewhere, so this one is never looked at.
    } catch (const Error&) {
      step.error = std::current_exception();
      std::ranges::for_each(step.next, cancel);
    }
  }

  void commit() {
    for (Step* step = &steps_.front(); step != nullptr;) {
      search_.keep_to_budget();
      if (step->error) std::rethrow_exception(step->error);
      Attempt& attempt = *step->attempt;
      if (!attempt.is_decided) return;  // It was cancelled for an answer that has been taken back since.
      const bool is_accepted = search_.commit(attempt);
      if (is_accepted) search_.adopt(std::move(attempt.trial.subject()), attempt.trial.folder());
      cursor_.advance(is_accepted);
      step = step->next[is_accepted ? 1 : 0];
      for (size_t i = 0; step != nullptr && i < step->passed_over; ++i) cursor_.advance(false);
    }
  }

  Search& search_;
  ProposalCursor& cursor_;
  std::deque<Step> steps_;
  std::vector<Branch> branches_;
};

void Search::follow(ProposalCursor& cursor) {
  while (!cursor.is_over()) Lookahead(*this, cursor).run();
}

}  // namespace biopsy
