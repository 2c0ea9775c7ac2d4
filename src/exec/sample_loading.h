#pragma once

#include <set>

#include "exec/executor.h"

namespace biopsy {

/// So many samples get a freshly loaded model on each side, and as many more whose shapes are new.
constexpr size_t kFreshSamples = 8;

/// Decides, sample by sample, whether the executor keeps models loaded. What a runtime remembers from an earlier run is
/// mostly a shape, and both sides could remember it alike.
class SampleLoading {
 public:
  SampleLoading(Executor& executor, const Graph& model) : executor_(executor), model_(model) {}

  /// Before each sample's runs.
  void turn_to(const Recording& inputs);
  /// Until the next sample.
  void load_afresh() { keep_loaded_.reset(); }
  /// For all samples to come.
  void give_up() {
    load_afresh();
    has_given_up_ = true;
  }

 private:
  Executor& executor_;
  const Graph& model_;
  std::optional<Executor::KeepLoaded> keep_loaded_;
  std::set<std::map<Key, Shape>> shapes_;
  size_t fresh_ = 0;
  bool has_given_up_ = false;
};

}  // namespace biopsy
