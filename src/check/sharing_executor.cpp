#include "check/sharing_executor.h"

#include "base/hash.h"

namespace biopsy {

void SharingExecutor::set_tested(const Side& side) {
  const std::scoped_lock lock(sharing_);
  tested_ = side.identity();
}

void SharingExecutor::forget() {
  const std::scoped_lock lock(sharing_);
  outcomes_.clear();
  bytes_ = 0;
}

Outcome SharingExecutor::execute(const Case& subject, const CaseFiles& files, const Side& runner,
                                 const RunLimits& limits) {
  constexpr size_t kMostOutcomes = 256;  // Each holds a file open.
  constexpr uint64_t kMostBytes = uint64_t{4} << 30;
  // After a converter the files are no longer the case's.
  const bool is_plain = runner.builtin && runner.writes == nullptr && !limits.adapts_inputs && files.earlier.empty() &&
                        limits.most_runs == 1 && !limits.wants_kernels && !limits.wants_placement;
  if (!is_plain || limits.must_load || runner.identity() == tested_)
    return Executor::execute(subject, files, runner, limits);
  // A case's own fingerprint has its runner in it, which differs from column to column.
  const uint64_t key = hash_text(runner.identity(), fingerprint(subject.on({})));
  {
    const std::scoped_lock lock(sharing_);
    if (const auto found = outcomes_.find(key); found != outcomes_.end()) return found->second;
  }
  Outcome outcome = Executor::execute(subject, files, runner, limits);
  const std::scoped_lock lock(sharing_);
  if (outcome.failure || outcomes_.size() >= kMostOutcomes || bytes_ >= kMostBytes) return outcome;
  for (const NamedDatum& output : outcome.outputs) bytes_ += output.datum.tensor.bytes.size();
  return outcomes_[key] = std::move(outcome);
}

}  // namespace biopsy
