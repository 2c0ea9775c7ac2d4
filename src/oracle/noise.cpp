#include "oracle/noise.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "base/hash.h"
#include "base/vectorised.h"

namespace biopsy {
namespace {

constexpr float kAnything = std::numeric_limits<float>::infinity();

BIOPSY_VECTORISED void add_changes(const double* before, const double* after, std::span<float> changes) {
#pragma omp simd
  for (size_t i = 0; i < changes.size(); ++i) {
    const double change = std::abs(before[i] - after[i]);
    const double fitting = change <= std::numeric_limits<float>::max() ? change : HUGE_VAL;  // A NaN does not fit.
    const double of_nan = std::isnan(after[i]) ? 0 : HUGE_VAL;
    const double of_number = before[i] == after[i] ? 0 : fitting;
    const auto larger = static_cast<float>(std::isnan(before[i]) ? of_nan : of_number);
    changes[i] = larger > changes[i] ? larger : changes[i];
  }
}

/// Each number's largest change in the runs.
void find_changes(const Tensor& expected, std::span<const Tensor* const> runs, std::span<float> changes) {
  for (const Tensor* run : runs) {
    for (size_t i = 0; expected.strings && run->strings && i < changes.size(); ++i) {
      if (expected.strings->at(i) != run->strings->at(i)) changes[i] = kAnything;
    }
  }
  for (uint64_t first = 0; first < expected.number_count(); first += kBlockOfNumbers) {
    const std::vector<double> before = read_block(expected, first);
    for (const Tensor* run : runs) {
      const std::vector<double> after = read_block(*run, first);
      add_changes(before.data(), after.data(), changes.subspan(first, std::min(before.size(), after.size())));
    }
  }
}

/// The median change of some numbers. Of a large tensor it keeps a sample, which gives that to within a percent.
class TypicalChange {
 public:
  explicit TypicalChange(uint64_t numbers) : one_in_(numbers / kSample | 1) {}

  void add(float change) {
    ++count_;
    if (!(change > 0) || !std::isfinite(change)) return;
    // The gaps vary, or the sample could follow one column.
    if (moved_++ < next_kept_) return;
    sample_.push_back(change);
    next_kept_ += 1 + mix(moved_) % (2 * one_in_ - 1);
  }

  /// Where fewer numbers move, those are flipped decisions, which say nothing of the others.
  bool holds_for_all() const { return moved_ * 10 >= count_; }

  float median() {
    if (sample_.empty()) return 0;
    const auto middle = sample_.begin() + std::ssize(sample_) / 2;
    std::ranges::nth_element(sample_, middle);
    return *middle;
  }

 private:
  static constexpr uint64_t kSample = 1 << 15;
  uint64_t one_in_;
  uint64_t count_ = 0;
  uint64_t moved_ = 0;
  uint64_t next_kept_ = 0;
  std::vector<float> sample_;
};

/// Two draws may both happen to leave a number nearly where it was, so each is also allowed the typical change.
/// A mask's fills have their own, or they would set the scale for the scores beside them.
void add_typical_change(const Tensor& expected, std::span<float> changes) {
  std::vector<uint8_t> is_fill(changes.size());
  TypicalChange ordinary(changes.size());
  TypicalChange of_fills(changes.size());
  for (uint64_t first = 0; first < changes.size(); first += kBlockOfNumbers) {
    for (size_t i = first; const double number : read_block(expected, first)) {
      if (std::abs(number) >= kLeastFill) {
        is_fill[i] = 1;
        of_fills.add(changes[i++]);
      } else {
        ordinary.add(changes[i++]);
      }
    }
  }
  const std::array if_moved = {ordinary.median(), of_fills.median()};
  const std::array if_not = {ordinary.holds_for_all() ? if_moved[0] : 0, of_fills.holds_for_all() ? if_moved[1] : 0};
#pragma omp simd
  for (size_t i = 0; i < changes.size(); ++i) {
    const float of_ordinary = changes[i] > 0 ? if_moved[0] : if_not[0];
    const float of_fill = changes[i] > 0 ? if_moved[1] : if_not[1];
    changes[i] += is_fill[i] != 0 ? of_fill : of_ordinary;
  }
}

/// What a device gives past its range is not defined.
void allow_overflow(const Tensor& expected, double largest, std::span<float> noise) {
  for (uint64_t first = 0; first < expected.number_count(); first += kBlockOfNumbers) {
    for (const auto [i, number] : std::views::enumerate(read_block(expected, first))) {
      if (std::abs(number) + noise[first + i] > largest) noise[first + i] = kAnything;
    }
  }
}

std::vector<const Tensor*> tensors_of(const Datum& datum) {
  std::vector<const Tensor*> tensors;
  for_each_tensor(datum, [&](const Tensor& tensor) { tensors.push_back(&tensor); });
  return tensors;
}

}  // namespace

Tolerance with_noise(Tolerance base, const Datum& expected, std::span<const Datum> perturbed, double largest) {
  constexpr float kRoom = 4;
  base.is_unstable = !std::ranges::all_of(perturbed, [&](const Datum& run) { return have_one_shape(run, expected); });
  if (base.is_unstable) return base;
  std::vector<float> noise;
  const std::vector<const Tensor*> tensors = tensors_of(expected);
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& tensor = *tensors[i];
    const size_t start = noise.size();
    noise.resize(start + (tensor.strings ? tensor.count() : tensor.number_count()));
    const std::span<float> changes = std::span(noise).subspan(start);
    std::vector<const Tensor*> runs;
    for (const Datum& run : perturbed) runs.push_back(tensors_of(run)[i]);
    find_changes(tensor, runs, changes);
    if (!is_float(tensor.dtype)) {
      // An index or a class that flips may land anywhere.
      for (float& change : changes) change = change == 0 ? 0 : kAnything;
      continue;
    }
    add_typical_change(tensor, changes);
    for (float& change : changes) change *= kRoom;
    if (std::isfinite(largest)) allow_overflow(tensor, largest, changes);
  }
  base.noise = std::make_shared<const std::vector<float>>(std::move(noise));
  return base;
}

}  // namespace biopsy
