#pragma once

#include "biopsy/coverage.h"
#include "oracle/answer.h"

namespace biopsy {

/// The outputs that a judgement covers, and the nodes that they depend on. A failure covers all.
Passes judged_by(const Question& question, const Judgement& seen);

/// Sums up the finders' answers about one model: any failure, else any doubt, else a pass.
class Findings {
 public:
  explicit Findings(const Graph& model) : model_(model) {}

  /// True once there is a failure.
  bool add(Answer answer, std::optional<size_t> sample = {});

  bool has_failure() const { return fails_.has_value(); }
  /// It passes only if something was judged.
  Answer answer() const;
  const Passes& judged() const { return judged_; }
  /// The first on which the outputs are far off for no fault of the runtime.
  std::optional<size_t> sample_past_precision() const { return sample_past_precision_; }
  Coverage coverage(size_t samples) const;

 private:
  const Graph& model_;
  Passes judged_;
  std::set<size_t> judged_samples_;
  std::optional<size_t> sample_past_precision_;
  std::optional<Fails> fails_;
  std::optional<Unknown> unknown_;
};

}  // namespace biopsy
