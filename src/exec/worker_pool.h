#pragma once

#include <list>
#include <map>
#include <mutex>

#include "exec/case.h"
#include "exec/outcome.h"
#include "exec/worker.h"

namespace biopsy {

/// The executor's workers for one driver in one interpreter, whatever the keys. Threads may share it; each job in
/// progress has a worker to itself.
class WorkerPool {
 public:
  /// Starts a first worker, and does not wait for it. `seconds_left` bounds the waiting for another machine.
  WorkerPool(Side runner, const Path& scratch_parent, std::function<double()> seconds_left);

  /// Throws an `Error` if the runtime is missing, with the `pip install` line, or if the keys do not work.
  RuntimeVersions describe(const Side& runner);
  Outcome run(const CaseFiles& files, const Side& runner, const RunLimits& limits);
  /// What the driver's `variations` returns.
  Json ask_for_variations(const Side& runner, double timeout_seconds);
  /// Runs a script beside the model in the worker's interpreter.
  Outcome run_script(const Path& model, const std::vector<std::string>& name_and_arguments, double timeout_seconds);

 private:
  /// One worker, in a list so that it moves between threads without being moved.
  using Lease = std::list<Worker>;

  Json perform(const WorkerJob& work, const Path& folder, bool keeps_a_spare = false);
  void order_spare(Worker& worker);
  Lease take_worker(const std::stop_token& stop);
  Lease find_ready_worker();
  bool wants_another_worker() const;
  void handle_failed_start(const Worker& worker);
  void keep_to_deadline() const;
  std::string advice() const;

  Side runner_;
  ScratchFolder scratch_;
  std::function<double()> seconds_left_;

  std::mutex describing_;
  std::map<std::string, RuntimeVersions> described_;

  std::mutex mutex_;
  std::list<Worker> free_;  // Idle, or still starting.
  size_t waiting_ = 0;      // Threads that want one.
  size_t busy_ = 0;
  Json hello_;             // Of the first worker.
  int failed_starts_ = 0;  // In a row.
  Clock::time_point next_start_;
};

}  // namespace biopsy
