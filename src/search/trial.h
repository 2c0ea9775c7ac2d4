#pragma once

#include <functional>
#include <optional>

#include "exec/executor.h"
#include "oracle/judge.h"

namespace biopsy {

/// One question: runs its case, and fetches whatever else the judge asks for. The case is written once, and
/// what the reference has said stands for later runs.
class Trial {
 public:
  Trial(Executor& executor, Question question);

  Judgement run(const std::stop_token& stop = {});
  /// Judges the first of two runs of one loaded model.
  Judgement run_twice();
  /// Judges outputs that came from elsewhere as if the case had given them. Those that are missing are passed over.
  Judgement judge_outputs(Outcome actual, std::optional<Outcome> expected, bool is_whole);
  /// For a case that has just been run on both sides, perhaps as a part of another.
  Judgement judge_again(Outcome actual, Outcome expected) {
    return confirmed(judge_outputs(std::move(actual), std::move(expected), /*is_whole=*/true));
  }
  /// What the reference has said stands if only its runner is changed.
  Case& subject() { return question_.subject; }
  const Case& subject() const { return question_.subject; }
  /// The folder with the case's files, as users read them; empty until it has been run.
  Path folder();

 private:
  Judgement run_once();
  Judgement conclude();
  Judgement confirmed(Judgement seen);
  bool is_screen() const;
  const CaseFiles& files();
  RunLimits limits() const;
  RunLimits limits_of_reference() const;
  bool cuts_corners() const;
  Outcome as_reference(const std::function<Outcome(const Side&)>& run_on, bool may_be_rough = false) const;
  bool gains_by_mappable_copy(const Side& reference) const;
  Outcome run_for_outputs(const Case& on_reference) const;
  Outcome run_reference(Case variant) const;
  void fetch_perturbed_runs();
  void fetch(Need need);

  Executor& executor_;
  Question question_;
  std::optional<ScratchFolder> folder_;
  CaseFiles files_;
  Evidence evidence_;
  std::stop_token stop_;
  bool must_load_ = false;
};

}  // namespace biopsy
