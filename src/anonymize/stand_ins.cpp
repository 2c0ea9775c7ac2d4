#include "anonymize/stand_ins.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "anonymize/constant_policy.h"
#include "anonymize/sparsity.h"
#include "base/hash.h"
#include "graph/generate.h"
#include "graph/plausible.h"
#include "graph/roles.h"
#include "graph/statistics.h"

namespace biopsy {
namespace {

double nearest_power_of_two(double size) { return size > 0 ? std::exp2(std::round(std::log2(size))) : 0; }

Interval range_for(const Tensor& data, Use use) {
  const bool quantized = is_integer(data.dtype) && bit_width(data.dtype) <= 16;
  const bool limits_integers =
      use.role == Role::kBias || has_domain(use) || is_quantization_parameter(use) || is_structural(use);
  if (quantized && !limits_integers) use.role = Role::kData;
  if (data.count() == 1 && (is_unexplained(use) || use.role == Role::kAddend)) {
    // A single number may be a rate, a count or what keeps a root defined, and none of those bears 0 or less.
    if (!is_float(data.dtype) && !quantized) return {1, 7};
    if (is_float(data.dtype)) return use.role == Role::kAddend ? Interval{0.03125, 0.0625} : Interval{0.25, 0.75};
  }
  if (use.role == Role::kFactor && is_float(data.dtype)) use.role = Role::kGain;
  if (use.role == Role::kAddend && is_float(data.dtype)) use.role = Role::kBias;
  if (use.role == Role::kMask) use.role = Role::kData;
  if (use.role == Role::kKernel && use.extent == 0) use.extent = std::llround(std::sqrt(data.count()));
  const bool keeps_spread = is_unexplained(use) && is_float(data.dtype) && data.count() >= kFewestForStatistics;
  return keeps_spread ? coarse_range(data) : plausible_range(data.dtype, use);
}

/// Zeros and ones, with both in every row, since a row that is shut throughout gives NaN in a softmax.
Tensor stand_in_mask(const Tensor& mask, uint64_t seed) {
  constexpr uint64_t kMostInMemory = 1 << 22;
  if (mask.count() == 1) return Tensor::filled(mask.dtype, mask.shape, 1);
  if (mask.count() > kMostInMemory) return random_tensor(mask.dtype, mask.shape, {0, 1}, seed);
  Random random(seed);
  std::vector<double> numbers(mask.number_count());
  for (double& number : numbers) number = static_cast<double>(random.below(2));
  const uint64_t row = mask.shape.back() > 1 ? mask.shape.back() : numbers.size();
  for (uint64_t start = 0; start < numbers.size(); start += row) numbers[start + 1] = 1 - numbers[start];
  return Tensor::of_numbers(mask.dtype, mask.shape, numbers);
}

/// A few chosen columns differ from each other, and a scatter is undefined where they do not.
Tensor distinct_indices(const Tensor& old, Interval range, uint64_t seed) {
  Random random(seed);
  std::vector<double> numbers;
  while (numbers.size() < old.count()) {
    const double number = std::floor(random.uniform(range.low, range.high + 1));
    if (!std::ranges::contains(numbers, number)) numbers.push_back(number);
  }
  return Tensor::of_numbers(old.dtype, old.shape, numbers);
}

/// Indices within their table. Where the old ones were negative or past its end, which a failure may need, so is one.
Tensor stand_in_indices(const Tensor& old, const Readings& readings, uint64_t seed, Renamer& renamer) {
  Interval range = *readings.in_range;
  range.low = std::max(range.low, std::min(range.high, 0.0));  // Not every runtime counts from the end.
  constexpr double kExactInAnyFloat = 256;
  if (is_float(old.dtype)) range.high = std::min(range.high, std::max(range.low, kExactInAnyFloat));
  const bool has_room =
      is_integer(old.dtype) && old.count() <= kLongestShape &&
      static_cast<double>(old.count()) <= std::min(range.high, range_of(old.dtype).high) - range.low + 1;
  Tensor result = has_room ? distinct_indices(old, range, seed) : replacement(old, range, seed, renamer);
  if (readings.as_term || bit_width(old.dtype) < 8) return result;
  const Statistics figures = sampled_statistics(old);
  const auto size = static_cast<double>(readings.table_end);
  std::vector<double> planted;
  if (size > 0 && (figures.high >= size || figures.low < -size)) planted.push_back(size);
  if (figures.low < 0) planted.push_back(-1);
  return starting_with(std::move(result), std::move(planted));
}

/// As many are set as before.
Tensor stand_in_selection(const Tensor& old, uint64_t seed) {
  std::vector<double> numbers = old.numbers();
  for (double& number : numbers) number = number != 0 ? 1 : 0;
  std::ranges::sort(numbers);
  Random random(seed);
  for (size_t i = numbers.size(); i > 1; --i) std::swap(numbers[i - 1], numbers[random.below(i)]);
  return Tensor::of_numbers(old.dtype, old.shape, numbers);
}

/// For a table from which data picks a start or a length. One that rises may hold both ends of each window.
Tensor stand_in_table(const Tensor& old, const Readings& readings) {
  if (!readings.as_start) return Tensor::filled(old.dtype, old.shape, 1);
  std::vector<double> numbers = old.numbers();
  const bool rises = std::ranges::is_sorted(numbers) && numbers.back() + 1 >= static_cast<double>(numbers.size());
  if (!rises) return Tensor::filled(old.dtype, old.shape, 0);
  std::iota(numbers.begin(), numbers.end(), 0.0);
  return Tensor::of_numbers(old.dtype, old.shape, numbers);
}

/// Where a box reaches the edge, as it does along the batch, it still does.
Tensor stand_in_box(const Tensor& old, uint64_t seed) {
  const std::vector<double> real = old.numbers();
  std::vector<double> numbers =
      random_tensor(old.dtype, old.shape, plausible_range(old.dtype, {Role::kFraction}), seed).numbers();
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = real[i] == 0 || real[i] == 1 ? real[i] : numbers[i];
  return Tensor::of_numbers(old.dtype, old.shape, numbers);
}

/// Keeps the sign and the side of 1, on which it depends whether a loop ends or a length fits.
Tensor on_the_same_side(const Tensor& old, uint64_t seed) {
  const double number = old.numbers()[0];
  Interval range = std::abs(number) < 1 ? Interval{0.25, 0.75} : Interval{1.25, is_float(old.dtype) ? 2.0 : 7.0};
  if (number < 0) range = {-range.high, -range.low};
  return random_tensor(old.dtype, old.shape, range, seed);
}

}  // namespace

Tensor stand_in_constant(const Tensor& data, const Readings& readings, uint64_t seed, Renamer& renamer) {
  if (data.strings || data.sparsity) {
    return replacement(data, readings.in_range.value_or(range_for(data, readings.data_use)), seed, renamer);
  }
  if (readings.tally) return stand_in_tally(data, *readings.tally, seed);
  if (is_selection(data, readings)) return stand_in_selection(data, seed);
  const bool steers = is_read_as_structure(readings) && readings.meets_data;
  if (steers && data.number_count() > 1) return stand_in_table(data, readings);
  // These leave 0 of any index. A divisor that is also an index by itself has to be small.
  if (readings.as_modulus || (readings.as_divisor && readings.in_range))
    return Tensor::filled(data.dtype, data.shape, 1);
  if (readings.as_divisor) return Tensor::filled(data.dtype, data.shape, 0x1p30);
  if (readings.in_range) return stand_in_indices(data, readings, seed, renamer);
  if (data.dtype == DType::kBool || readings.data_use.role == Role::kMask) return stand_in_mask(data, seed);
  if (readings.data_use.role == Role::kFraction && data.count() <= kLongestShape) return stand_in_box(data, seed);
  const bool is_free = !has_domain(readings.data_use) && !is_quantization_parameter(readings.data_use);
  if (data.number_count() == 1 && (steers || (readings.ends_a_loop && is_free))) return on_the_same_side(data, seed);
  return replacement(data, range_for(data, readings.data_use), seed, renamer);
}

Tensor stand_in_tally(const Tensor& data, Tally tally, uint64_t seed) {
  if (tally.kind == Tally::Kind::kCounts)
    return random_tensor(data.dtype, data.shape, {1, static_cast<double>(tally.total)}, seed);
  std::vector<double> numbers = data.numbers();
  const bool are_lengths = tally.kind == Tally::Kind::kLengths;
  auto total = static_cast<double>(tally.total);
  if (total == 0 && !numbers.empty())
    total = are_lengths ? std::reduce(numbers.begin(), numbers.end()) : numbers.back();
  const auto count = static_cast<double>(numbers.size());
  for (size_t i = 0; i < numbers.size(); ++i) {
    const auto place = static_cast<double>(i);
    // The longer parts come first, as packed sequences need.
    const double length = std::floor(total / count) + (place < std::fmod(total, count) ? 1 : 0);
    numbers[i] = are_lengths ? length : std::floor(place * total / std::max(count - 1, 1.0));
  }
  return Tensor::of_numbers(data.dtype, data.shape, numbers);
}

Tensor replacement(const Tensor& tensor, Interval range, uint64_t seed, Renamer& renamer) {
  Tensor result = random_tensor(tensor.dtype, tensor.shape, range, seed);
  if (tensor.strings) {
    std::vector<std::string> words = *tensor.strings;
    for (const std::string& word : words) renamer.reserve(word);
    for (std::string& word : words) word = renamer.rename(NameKind::kWord, word);
    result = Tensor::of_strings(tensor.shape, std::move(words));
  }
  if (tensor.sparsity) result.sparsity = std::make_shared<const Sparsity>(redraw(*tensor.sparsity, mix(seed)));
  return result;
}

Interval coarse_range(const Tensor& tensor) {
  const Statistics figures = sampled_statistics(tensor);
  // The floor keeps the mean coarse where the numbers are all nearly equal.
  const double spread = nearest_power_of_two(std::max(figures.spread, std::abs(figures.mean) / 4));
  if (spread == 0 || !std::isfinite(spread)) return {0, 0};
  const double mean = std::round(figures.mean / spread) * spread;
  return {mean - std::numbers::sqrt3 * spread, mean + std::numbers::sqrt3 * spread};
}

}  // namespace biopsy
