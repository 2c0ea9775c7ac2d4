#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "base/process.h"
#include "run/case.h"
#include "run/outcome.h"

namespace biopsy {

/// The executor's processes for one runner. Threads may share it; each run in progress takes a worker of its own.
class WorkerPool {
 public:
  /// Starts a first worker, and throws an `Error` with the `pip install` line if the runtime is missing.
  WorkerPool(RunnerSpec spec, const Path& scratch_parent);

  const RuntimeVersions& versions() const { return versions_; }
  Outcome run(const CaseFiles& files, const RunLimits& limits);

 private:
  const Path& scratch() const { return scratch_.path(); }
  std::unique_ptr<Process> start_worker(RuntimeVersions& versions) const;
  std::unique_ptr<Process> take_worker();

  RunnerSpec spec_;
  ScratchFolder scratch_;
  RuntimeVersions versions_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Process>> idle_;
};

}  // namespace biopsy
