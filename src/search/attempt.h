#pragma once

#include "search/search.h"

namespace biopsy {

/// One case, checked as often as it takes to accept or reject it.
struct Search::Attempt {
  Attempt(Executor& executor, uint64_t key, Question question, uint64_t failures_needed, uint64_t passes_needed)
      : identity(key),
        trial(executor, std::move(question)),
        failures_to_accept(failures_needed),
        passes_to_reject(passes_needed) {}

  void add(Judgement seen) {
    if (seen.is_same()) {
      passes_in_a_row = 0;
      is_accepted = ++failures == failures_to_accept;
      is_decided = is_accepted;
    } else {
      is_decided = seen.failure || seen.verdict == Verdict::kInvalid || ++passes_in_a_row == passes_to_reject;
    }
    judgements.push_back(std::move(seen));
  }

  /// Forgets the last judgement, so that it is made again.
  void retract() {
    if (!judgements.back().failure) --passes_in_a_row;
    judgements.pop_back();
    is_decided = false;
  }

  uint64_t identity;
  Trial trial;
  uint64_t failures_to_accept;
  uint64_t passes_to_reject;
  uint64_t failures = 0;
  uint64_t passes_in_a_row = 0;
  std::vector<Judgement> judgements;
  bool is_accepted = false;
  bool is_decided = false;
};

}  // namespace biopsy
