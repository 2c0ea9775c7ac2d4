#pragma once

#include <functional>
#include <optional>

#include "exec/executor.h"
#include "oracle/judge.h"

namespace biopsy {

/// One case under one criterion: runs it, and fetches whatever else the judge asks for. The case is written once, and
/// what the reference has said stands for later runs.
class Trial {
 public:
  Trial(Executor& executor, Case subject, Criterion criterion)
      : executor_(executor), subject_(std::move(subject)), criterion_(std::move(criterion)) {}

  Judgement run(const std::stop_token& stop = {});
  /// Judges outputs that came from elsewhere as if the case had given them.
  Judgement weigh(Outcome actual);

  /// What the reference has said stands for this runner too.
  void change_runner(RunnerSpec runner) { subject_.runner = std::move(runner); }

  Case& subject() { return subject_; }
  /// The folder with the case's files; empty until it has been run.
  Path folder() const { return folder_ ? folder_->path() : Path(); }

 private:
  const CaseFiles& files();
  RunLimits limits() const { return {.timeout_seconds = criterion_.timeout_seconds, .stop = stop_}; }
  Outcome as_reference(const std::function<Outcome(const RunnerSpec&)>& run_on) const;
  bool gains_by_mappable_copy(const RunnerSpec& reference) const;
  Outcome run_reference(Case variant) const;
  void fetch(Need need);

  Executor& executor_;
  Case subject_;
  Criterion criterion_;
  std::optional<ScratchFolder> folder_;
  CaseFiles files_;
  Evidence evidence_;
  std::stop_token stop_;
};

}  // namespace biopsy
