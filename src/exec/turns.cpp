#include "exec/turns.h"

#include "base/process.h"
#include "base/text.h"

namespace biopsy {
namespace {

/// Roughly the same for one failure in any cut, whose paths and sizes differ.
std::string gist_of(const Failure& failure) {
  std::string gist = describe(failure);
  for (const std::string& word : split(failure.message, " \n")) {
    if (word.find_first_of("/0123456789") == std::string::npos) gist += " " + word;
  }
  return gist;
}

}  // namespace

class Turns::Turn {
 public:
  Turn(Turns& turns, bool is_alone, const std::stop_token& stop) : turns_(turns) {
    std::unique_lock lock(turns_.mutex_);
    is_alone_ = is_alone || turns_.is_contended_;
    turns_.wanting_to_be_alone_ += is_alone_ ? 1 : 0;
    const auto is_free = [&] { return is_alone_ ? turns_.running_ == 0 : turns_.wanting_to_be_alone_ == 0; };
    if (!turns_.changed_.wait(lock, stop, is_free)) {
      stand_down();
      throw Cancelled();
    }
    began_alone_ = turns_.running_++ == 0;
    start_ = ++turns_.starts_;
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    const std::scoped_lock lock(turns_.mutex_);
    --turns_.running_;
    stand_down();
  }

  /// Whether a failure of this run can be believed.
  bool vouches_for(const Failure& failure) {
    const std::scoped_lock lock(turns_.mutex_);
    if (began_alone_ && start_ == turns_.starts_) turns_.seen_alone_.insert(gist_of(failure));
    return turns_.seen_alone_.contains(gist_of(failure));
  }

 private:
  void stand_down() {
    turns_.wanting_to_be_alone_ -= is_alone_ ? 1 : 0;
    turns_.changed_.notify_all();
  }

  Turns& turns_;
  bool is_alone_ = false;
  bool began_alone_ = false;
  uint64_t start_ = 0;
};

Outcome Turns::run(const std::function<Outcome()>& work, bool must_be_alone, const std::stop_token& stop) {
  {
    Turn turn(*this, must_be_alone, stop);
    Outcome outcome = work();
    if (!outcome.failure || turn.vouches_for(*outcome.failure)) return outcome;
  }
  Turn turn(*this, /*is_alone=*/true, stop);
  Outcome outcome = work();
  if (outcome.failure && turn.vouches_for(*outcome.failure)) return outcome;
  const std::scoped_lock lock(mutex_);
  is_contended_ = true;
  return outcome;
}

}  // namespace biopsy
