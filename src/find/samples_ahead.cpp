#include "find/samples_ahead.h"

#include <algorithm>

#include "exec/variations.h"

namespace biopsy {

std::optional<SamplesAhead::Sample> SamplesAhead::take(size_t sample) {
  const auto is_plain = [&](const Case& side) { return executor_.is_plain(side.runner); };
  if (!executor_.keeps_loaded() || !std::ranges::all_of(sides_, is_plain)) return std::nullopt;
  for (; first_ < sample && !ready_.empty(); ++first_) ready_.pop_front();
  if (ready_.empty()) run_from(sample);
  return ready_.empty() ? std::nullopt : std::optional(ready_.front());
}

void SamplesAhead::run_from(size_t first) {
  constexpr size_t kMostSamples = 64;  // Each keeps two files open.
  constexpr uint64_t kMostBytes = 64 << 20;
  constexpr double kMostSeconds = 1;  // The samples of a job share one timeout.
  const size_t count = std::min(at_once_, count_ - first);
  const auto start = Clock::now();
  std::array<std::vector<Arrays>, 2> outputs;
  for (size_t side = 0; side < sides_.size(); ++side) {  // Not at once: busy cores would hide a race.
    Case series = sides_[side];
    if (side == 1) series.runner = hurried(series.runner, series.graph, /*is_rough=*/false);
    for (size_t i = 0; i + 1 < count; ++i) series.earlier.push_back(inputs_(side, first + i));
    series.values = inputs_(side, first + count - 1);
    Outcome outcome =
        executor_.run(series, {.timeout_seconds = timeout_seconds_, .haste = side == 1 ? Haste::kFull : Haste::kNone});
    outputs[side] = std::move(outcome.earlier_outputs);
    if (!outcome.failure) outputs[side].push_back(std::move(outcome.outputs));
  }
  first_ = first;
  uint64_t bytes = 0;
  for (auto&& [actual, expected] : std::views::zip(outputs[0], outputs[1])) {
    for (const NamedDatum& output : actual) bytes += output.datum.tensor.bytes.size();
    ready_.emplace_back(std::move(actual), std::move(expected));
  }
  const bool has_room = bytes < kMostBytes && seconds_since(start) < std::min(kMostSeconds, timeout_seconds_ / 4);
  at_once_ = ready_.size() < count ? 1 : std::min(has_room ? 2 * count : count, kMostSamples);
}

}  // namespace biopsy
