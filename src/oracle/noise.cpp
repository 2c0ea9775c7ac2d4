#include "oracle/noise.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace biopsy {
namespace {

constexpr float kAnything = std::numeric_limits<float>::infinity();

void add_changes(const Tensor& expected, const Tensor& perturbed, std::span<float> changes) {
  if (expected.strings && perturbed.strings) {
    for (size_t i = 0; i < changes.size(); ++i) {
      if (expected.strings->at(i) != perturbed.strings->at(i)) changes[i] = kAnything;
    }
    return;
  }
  for (uint64_t first = 0; first < expected.number_count(); first += kBlockOfNumbers) {
    const std::vector<double> before = read_block(expected, first);
    const std::vector<double> after = read_block(perturbed, first);
    for (size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
      if (before[i] == after[i] || (std::isnan(before[i]) && std::isnan(after[i]))) continue;
      const double change = std::abs(before[i] - after[i]);
      const bool fits = change <= std::numeric_limits<float>::max();  // A NaN does not.
      changes[first + i] = fits ? std::max(changes[first + i], static_cast<float>(change)) : kAnything;
    }
  }
}

/// Two draws may both happen to leave a number nearly where it was, so each is also allowed the typical change.
/// A mask's fills have their own, or they would set the scale for the scores beside them.
void add_typical_change(const Tensor& expected, std::span<float> changes) {
  // Where fewer numbers move, those are flipped decisions, which say nothing of the others.
  constexpr size_t kOneIn = 10;
  std::vector<bool> is_fill;
  std::array<std::vector<float>, 2> moved;
  std::array<size_t, 2> counts{};
  for (uint64_t first = 0; first < expected.number_count(); first += kBlockOfNumbers) {
    for (const double number : read_block(expected, first)) {
      const float change = changes[is_fill.size()];
      const size_t kind = std::abs(number) >= kLeastFill ? 1 : 0;
      is_fill.push_back(kind == 1);
      ++counts[kind];
      if (change > 0 && std::isfinite(change)) moved[kind].push_back(change);
    }
  }
  std::array<float, 2> medians{};
  for (size_t kind = 0; kind < moved.size(); ++kind) {
    if (moved[kind].empty()) continue;
    const auto middle = moved[kind].begin() + std::ssize(moved[kind]) / 2;
    std::ranges::nth_element(moved[kind], middle);
    medians[kind] = *middle;
  }
  for (size_t i = 0; i < is_fill.size(); ++i) {
    const size_t kind = is_fill[i] ? 1 : 0;
    if (changes[i] > 0 || moved[kind].size() * kOneIn >= counts[kind]) changes[i] += medians[kind];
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
    std::vector<float> changes(tensor.strings ? tensor.count() : tensor.number_count());
    for (const Datum& run : perturbed) add_changes(tensor, *tensors_of(run)[i], changes);
    if (is_float(tensor.dtype)) add_typical_change(tensor, changes);
    for (float& change : changes) {
      // An index or a class that flips may land anywhere.
      change = is_float(tensor.dtype) || change == 0 ? kRoom * change : kAnything;
    }
    if (is_float(tensor.dtype) && std::isfinite(largest)) allow_overflow(tensor, largest, changes);
    noise.append_range(changes);
  }
  base.noise = std::make_shared<const std::vector<float>>(std::move(noise));
  return base;
}

}  // namespace biopsy
