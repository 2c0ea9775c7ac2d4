#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <set>

#include "exec/outcome.h"

namespace biopsy {

/// Keeps runs from failing for each other's sake. A device may be exclusive or full, and then refuses a process.
class Turns {
 public:
  /// A failure beside other runs counts only if it comes again alone. If it does not, all later runs take turns.
  Outcome run(const std::function<Outcome()>& work, bool must_be_alone, const std::stop_token& stop);

 private:
  class Turn;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  size_t running_ = 0;
  size_t wanting_to_be_alone_ = 0;  // Waiting or running.
  uint64_t starts_ = 0;
  bool is_contended_ = false;
  std::set<std::string> seen_alone_;  // Kinds of failure, which need no second run.
};

}  // namespace biopsy
