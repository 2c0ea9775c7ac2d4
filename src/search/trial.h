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
  /// Judges outputs that came from elsewhere as if the case had given them. Those that are missing are passed over.
  Judgement judge_outputs(Outcome actual, std::optional<Outcome> expected, bool is_whole);
  /// What the reference has said stands if only its runner is changed.
  Case& subject() { return question_.subject; }
  const Case& subject() const { return question_.subject; }
  /// The folder with the case's files; empty until it has been run.
  Path folder() const { return folder_ ? folder_->path() : Path(); }

 private:
  Judgement conclude();
  const CaseFiles& files();
  RunLimits limits() const;
  RunLimits limits_of_reference() const;
  bool cuts_corners() const;
  Outcome as_reference(const std::function<Outcome(const Side&)>& run_on) const;
  bool gains_by_mappable_copy(const Side& reference) const;
  Outcome run_reference(Case variant) const;
  void fetch(Need need);

  Executor& executor_;
  Question question_;
  std::optional<ScratchFolder> folder_;
  CaseFiles files_;
  Evidence evidence_;
  std::stop_token stop_;
};

}  // namespace biopsy
