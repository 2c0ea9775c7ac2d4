#pragma once

#include <functional>
#include <optional>

#include "base/json.h"
#include "base/process.h"
#include "base/scratch.h"
#include "exec/parcel.h"
#include "exec/side.h"

namespace biopsy {

/// A job for a worker. The request is made anew for each worker, since its files may have to be sent there.
struct WorkerJob {
  std::function<Json(Parcel&)> request;
  double timeout_seconds = 0;
  std::stop_token stop;
};

/// One python/biopsy/workers/worker.py, here or behind the runner's `via` command. Where its connection ends, the
/// methods throw `ChannelClosed`.
class Worker {
 public:
  /// Does not wait for it.
  Worker(const Side& runner, const Path& scratch_parent);
  /// The copy of itself that `original` forks, and that listens on `channel`.
  Worker(const Worker& original, Channel channel);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// Goes on with the start as far as that takes no waiting. True once it has said hello.
  bool is_ready();
  const Json& hello() const { return hello_; }
  /// The last that it, or the command, has written to standard error.
  std::string complaint() const;

  /// Returns all that the job's child has told. The outputs of its runs are then in `folder`, as 0.values and so on.
  Json perform(const WorkerJob& work, const Path& folder, const Channel::Watch& watch);
  /// Has a local worker fork a copy of itself as its next job comes, and hand over the channel to that.
  void copy_with_next_job(std::function<void(Channel)> take_copy) { take_copy_ = std::move(take_copy); }

 private:
  void start_here();
  void start_far();
  void send_sources();
  Json await_reply(const std::stop_token& stop, const Channel::Watch& watch);
  void receive_outputs(const Json& sizes, const Path& folder, const Channel::Watch& watch);
  Channel& channel() { return process_ ? process_->channel() : of_copy_; }

  Side runner_;
  std::shared_ptr<const ScratchFolder> scratch_;
  std::optional<Process> process_;  // A copy is no child of ours.
  Channel of_copy_;
  std::function<void(Channel)> take_copy_;
  bool awaits_sources_ = false;
  Json hello_;
  FarStore store_;
  uint64_t jobs_ = 0;
};

/// The last lines of a log, where a dying runtime says why.
std::string log_tail(std::string_view log);

}  // namespace biopsy
