#include "anonymize/traits.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "anonymize/stand_ins.h"
#include "base/hash.h"
#include "base/text.h"
#include "graph/roles.h"
#include "graph/statistics.h"

namespace biopsy {
namespace {

/// So many numbers are looked at, and so many are drawn and then repeated.
constexpr uint64_t kBlock = 1 << 16;

double smallest_normal(DType dtype) {
  if (dtype == DType::kFloat16) return 0x1p-14;
  return dtype == DType::kFloat64 ? 0x1p-1022 : 0x1p-126;
}

std::vector<double> sample_of(const Tensor& tensor) {
  constexpr uint64_t kParts = 16;
  if (tensor.number_count() <= kBlock) return tensor.numbers();
  std::vector<double> numbers;
  for (uint64_t part = 0; part < kParts; ++part)
    numbers.append_range(tensor.numbers(part * (tensor.number_count() / kParts), kBlock / kParts));
  return numbers;
}

/// How many of `places` get a property that so many of `total` had. The share, or the rest if that is smaller, is
/// rounded to a power of two. Some stay some, and are never all or none.
size_t rounded_share(size_t count, size_t total, size_t places) {
  if (count == 0 || places == 0) return 0;
  if (2 * count > total) return places - std::min(rounded_share(total - count, total, places), places - 1);
  const double share = std::exp2(std::round(std::log2(static_cast<double>(count) / static_cast<double>(total))));
  return std::max<size_t>(std::lround(share * static_cast<double>(places)), 1);
}

/// Calls `change` on so many of the numbers that are not zero.
template <typename Change>
void change_some(std::vector<double>& numbers, size_t count, size_t total, Random& random, const Change& change) {
  std::vector<double*> places;
  for (double& number : numbers) {
    if (number != 0 && std::isfinite(number)) places.push_back(&number);
  }
  for (size_t left = rounded_share(count, total, places.size()); left > 0; --left) {
    std::swap(places[random.below(places.size())], places.back());
    change(*places.back());
    places.pop_back();
  }
}

Tensor repeated(const Tensor& like, const std::vector<double>& block) {
  const Bytes bytes = Tensor::of_numbers(part_type(like.dtype), {std::ssize(block)}, block).bytes;
  const std::vector copies((like.number_count() + block.size() - 1) / block.size(), bytes);
  return {like.dtype, like.shape, Bytes::concat(copies).slice(0, like.bytes.size()), nullptr, like.sparsity};
}

/// The same parts, the longest first.
Tensor sorted_tally(const Tensor& old, Tally::Kind kind) {
  std::vector<double> numbers = old.numbers();
  const bool are_offsets = kind == Tally::Kind::kOffsets;
  if (are_offsets) std::adjacent_difference(numbers.begin(), numbers.end(), numbers.begin());
  std::sort(numbers.begin() + (are_offsets ? 1 : 0), numbers.end(), std::greater());
  if (are_offsets) std::partial_sum(numbers.begin(), numbers.end(), numbers.begin());
  return Tensor::of_numbers(old.dtype, old.shape, numbers);
}

}  // namespace

std::string describe(Trait trait) {
  switch (trait) {
    case Trait::kSigns: return "about what share of each tensor is negative";
    case Trait::kZeros: return "about what share of each tensor is zero";
    case Trait::kDenormals: return "about what share of each tensor is denormal";
    case Trait::kWholeNumbers: return "which tensors hold only whole numbers";
    case Trait::kTrees:
      return "the modes and depth of trees, the lengths of their chains and sets, and their leaves' signs";
    case Trait::kAlignment: return "where each slice starts, modulo 16";
    case Trait::kSpread:
      return "where numbers lie close together: the first digit of their mean, and their spread to a power of two";
    case Trait::kFirstDigits: return "the first digit and the size of single numbers";
    case Trait::kLengths: return "the lengths of sequences and sets, and inputs that are shapes or conditions";
  }
  std::unreachable();
}

double first_digit_of(double number) {
  // Through text, so that the result is the very number that the digit spells.
  return parse_number<double>(fmt::format("{:.0e}", number)).value_or(number);
}

Tensor with_traits(Tensor fresh, const Tensor& old, const Traits& traits, uint64_t seed) {
  const auto is_of_numbers = [](Trait trait) { return trait <= Trait::kWholeNumbers || trait == Trait::kSpread; };
  if (std::ranges::none_of(traits, is_of_numbers) || fresh.number_count() == 0 || old.number_count() == 0) return fresh;
  const std::vector<double> real = sample_of(old);
  const auto how_many = [&](const auto& holds) { return static_cast<size_t>(std::ranges::count_if(real, holds)); };
  const size_t zeros = how_many([](double number) { return number == 0; });
  const size_t others = real.size() - zeros;
  std::vector<double> numbers = fresh.numbers(0, kBlock);
  Random random(seed);

  if (traits.contains(Trait::kSpread) && is_float(old.dtype) && real.size() >= kFewestForStatistics) {
    // Cancellation needs a narrower spread than `coarse_range` ever gives.
    constexpr double kNarrow = 1.0 / 16;
    const Statistics figures = statistics(Tensor::of_numbers(DType::kFloat64, {std::ssize(real)}, real));
    if (figures.spread > 0 && figures.spread < kNarrow * std::abs(figures.mean)) {
      const double reach = std::numbers::sqrt3 * std::exp2(std::round(std::log2(figures.spread)));
      const double middle = first_digit_of(figures.mean);
      for (double& number : numbers) number = middle + random.uniform(-reach, reach);
    }
  }
  const bool are_whole = how_many([](double number) { return number == std::round(number); }) == real.size();
  if (traits.contains(Trait::kWholeNumbers) && is_float(old.dtype) && are_whole) {
    for (double& number : numbers) number = std::copysign(std::ceil(std::abs(number)), number);
  }
  if (traits.contains(Trait::kZeros)) {
    std::ranges::replace(numbers, 0.0, 1.0);
    change_some(numbers, zeros, real.size(), random, [](double& number) { number = 0; });
  }
  if (traits.contains(Trait::kDenormals) && is_float(old.dtype) && bit_width(old.dtype) >= 16) {
    const double limit = smallest_normal(part_type(old.dtype));
    const size_t denormals = how_many([&](double number) { return number != 0 && std::abs(number) < limit; });
    change_some(numbers, denormals, others, random,
                [&](double& number) { number = std::copysign(random.uniform(0.25, 0.75) * limit, number); });
  }
  if (traits.contains(Trait::kSigns)) {
    for (double& number : numbers) number = std::isfinite(number) ? std::abs(number) : number;
    const size_t negatives = how_many([](double number) { return number < 0; });
    change_some(numbers, negatives, others, random, [](double& number) { number = -number; });
  }
  return numbers == fresh.numbers(0, kBlock) ? fresh : repeated(fresh, numbers);
}

Tensor with_traits(Tensor fresh, const Tensor& old, const Readings& readings, const Traits& traits, uint64_t seed) {
  if (traits.empty() || old.number_count() == 0) return fresh;
  if (readings.tally) return traits.contains(Trait::kLengths) ? sorted_tally(old, readings.tally->kind) : fresh;
  const bool is_flag = old.dtype == DType::kBool && !readings.as_size;
  if (readings.as_index() || (readings.as_structure && !is_flag) || is_quantization_parameter(readings.data_use))
    return fresh;
  if (traits.contains(Trait::kFirstDigits) && old.number_count() == 1 && !is_flag)
    return Tensor::filled(old.dtype, old.shape, first_digit_of(old.numbers()[0]));
  return with_traits(std::move(fresh), old, traits, seed);
}

}  // namespace biopsy
