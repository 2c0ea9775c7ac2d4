#pragma once

#include <unordered_map>

#include "exec/executor.h"

namespace biopsy {

/// Runs a reference or a witness once on each case, however many runners are held against it.
class SharingExecutor final : public Executor {
 public:
  /// What the side under test gives is never shared, since it may change from run to run.
  void set_tested(const Side& side);
  /// Between models, since the outputs take up disk space.
  void forget();

 private:
  Outcome execute(const Case& subject, const CaseFiles& files, const Side& runner, const RunLimits& limits) override;

  std::mutex sharing_;
  std::string tested_;  // Its identity.
  std::unordered_map<uint64_t, Outcome> outcomes_;
  uint64_t bytes_ = 0;
};

}  // namespace biopsy
