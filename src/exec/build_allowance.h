#pragma once

#include <algorithm>
#include <mutex>

namespace biopsy {

/// How long a device may take to build an engine. That can be minutes, and is no hang. Threads may share one.
class BuildAllowance {
 public:
  /// The time that a first build gets.
  static constexpr double kPatientSeconds = 600;
  /// A load of more than this is told to the user, and not repeated for its own sake.
  static constexpr double kSlowSeconds = 10;

  /// 0 once it is waived.
  double seconds(double timeout_seconds) const {
    constexpr double kRoom = 10;  // For a larger cut, or a busy machine.
    const std::scoped_lock lock(mutex_);
    if (is_waived_) return 0;
    return std::max({timeout_seconds, kRoom * slowest_, has_hung_ ? 0 : kPatientSeconds});
  }

  /// The user has said how long a load and a run may take together.
  void waive() { is_waived_ = true; }
  bool is_waived() const { return is_waived_; }

  void note_build(double seconds) {
    const std::scoped_lock lock(mutex_);
    slowest_ = std::max(slowest_, seconds);
  }
  /// Even that much was not enough, so it is a hang, and a search could not wait as long for each cut.
  void note_hang() {
    const std::scoped_lock lock(mutex_);
    has_hung_ = true;
  }

  double slowest() const {
    const std::scoped_lock lock(mutex_);
    return slowest_;
  }
  bool is_slow() const { return slowest() > kSlowSeconds; }

 private:
  mutable std::mutex mutex_;
  bool is_waived_ = false;
  bool has_hung_ = false;
  double slowest_ = 0;
};

}  // namespace biopsy
