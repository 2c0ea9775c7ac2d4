// Weighs what witnesses say of a small case.
#pragma once

#include "find/witnesses.h"
#include "oracle/answer.h"
#include "search/checker.h"

namespace biopsy {

/// The same question with a witness as its reference.
Question put_to(const Side& witness, Question question);

/// What the witnesses say of a case on which one of them, the accuser, contradicts the runner.
struct Hearing {
  std::vector<Side> with_accuser;  ///< Itself first. None shares a kernel with another.
  std::vector<Side> with_runner;   ///< Nor do these with the runner.
  std::vector<Side> with_neither;
  /// The accuser is vetted or an independent witness agrees, and none of their rank dissents.
  bool is_verdict = false;
};

/// The question's reference is the accuser. Unless `in_full`, those who could not change the outcome are not asked.
Hearing hear(Checker& checker, Witnesses& witnesses, const Question& accusation, bool in_full = false);

/// What a vetted witness says of a case on which the runner and its reference differ.
struct Review {
  enum class Result : uint8_t { kUnheard, kUpheld, kRunnerIsRight, kBothAreWrong };
  Result result = Result::kUnheard;
  Side witness;
};

Review review_reference(Checker& checker, Witnesses& witnesses, const Question& mismatch);

/// Sentences for a report that may be shared.
std::vector<std::string> describe(const Hearing& hearing, Executor& executor, const Side& runner);
std::string describe(const Review& review);

}  // namespace biopsy
