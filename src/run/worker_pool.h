#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "base/json.h"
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
  Outcome run(const CaseFiles& files, const Properties& keys, const RunLimits& limits);
  /// What the driver's `variations` returns.
  Json ask_for_variations(double timeout_seconds);

 private:
  const Path& scratch() const { return scratch_.path(); }
  std::unique_ptr<Process> start_worker(RuntimeVersions& versions) const;
  std::unique_ptr<Process> take_worker();
  /// Returns all that the job's child and the worker have told of it.
  Json perform(Json job, const Path& folder, const RunLimits& limits);

  RunnerSpec spec_;
  ScratchFolder scratch_;
  RuntimeVersions versions_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Process>> idle_;
};

}  // namespace biopsy
