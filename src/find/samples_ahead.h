// A job costs more than a run of a small model. So where models stay loaded, each job takes several samples.
#pragma once

#include <array>
#include <deque>

#include "exec/executor.h"

namespace biopsy {

class SamplesAhead {
 public:
  struct Sample {
    Arrays actual;
    Arrays expected;
  };
  /// The runner's case and the reference's. Only the values may differ from sample to sample.
  using Sides = std::array<Case, 2>;
  using Inputs = std::function<Recording(size_t side, size_t sample)>;

  SamplesAhead(Executor& executor, Sides sides, Inputs inputs, size_t count, double timeout_seconds)
      : executor_(executor),
        sides_(std::move(sides)),
        inputs_(std::move(inputs)),
        count_(count),
        timeout_seconds_(timeout_seconds) {}

  /// For samples in rising order. Nothing for one that has to be run by itself, as any does on which a side fails.
  std::optional<Sample> take(size_t sample);

 private:
  void run_from(size_t first);

  Executor& executor_;
  Sides sides_;
  Inputs inputs_;
  size_t count_;
  double timeout_seconds_;
  size_t first_ = 0;  // Of those that are ready.
  std::deque<Sample> ready_;
  size_t at_once_ = 1;
};

}  // namespace biopsy
