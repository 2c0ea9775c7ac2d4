#include "oracle/difference.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/vectorised.h"

namespace biopsy {
namespace {

constexpr double kLargestDouble = std::numeric_limits<double>::max();

BIOPSY_VECTORISED double largest_finite(std::span<const double> numbers) {
  double peak = 0;
#pragma omp simd reduction(max : peak)
  for (size_t i = 0; i < numbers.size(); ++i) {  // NOLINT(modernize-loop-convert)
    const double size = std::abs(numbers[i]) <= kLargestDouble ? std::abs(numbers[i]) : 0;
    peak = size > peak ? size : peak;
  }
  return peak;
}

double largest_finite(const Tensor& tensor) {
  double peak = 0;
  for (uint64_t first = 0; first < tensor.number_count(); first += kBlockOfNumbers)
    peak = std::max(peak, largest_finite(read_block(tensor, first)));
  return peak;
}

struct BlockCounts {
  uint64_t non_finite = 0;
  uint64_t signed_zeros = 0;
};

/// The error is 0 where a side is not finite.
BIOPSY_VECTORISED BlockCounts find_errors(const double* got, const double* wanted, std::span<double> errors) {
  double non_finite = 0;
  double signed_zeros = 0;
#pragma omp simd reduction(+ : non_finite, signed_zeros)
  for (size_t i = 0; i < errors.size(); ++i) {
    // Neither is taken for finite if it is NaN.
    const double is_finite =
        (std::abs(got[i]) <= kLargestDouble ? 1.0 : 0.0) * (std::abs(wanted[i]) <= kLargestDouble ? 1.0 : 0.0);
    const double error = std::abs(got[i] - wanted[i]);
    errors[i] = is_finite > 0 ? error : 0;
    non_finite += 1 - is_finite;
    const double other_sign = std::abs(std::copysign(0.5, got[i]) - std::copysign(0.5, wanted[i]));
    signed_zeros += error == 0 ? other_sign : 0;
  }
  return {static_cast<uint64_t>(non_finite), static_cast<uint64_t>(signed_zeros)};
}

/// What a number may be off by is `margin * (fixed + noise + rtol * |wanted|)`.
struct Room {
  double margin = 1;
  double fixed = 0;
  double rtol = 0;
};

struct Weighed {
  double largest_error = 0;
  double largest_relative = 0;
  double tolerance_used = 0;
  double largest_excess = 0;
  uint64_t wrong = 0;
  uint64_t one_step_off = 0;
};

/// Leaves only the errors that are past their tolerance, and 0 for the others.
BIOPSY_VECTORISED Weighed weigh(std::span<double> errors, const double* wanted, const float* noise, Room room) {
  double largest = 0;
  double largest_relative = 0;
  double used = 0;
  double largest_excess = 0;
  double wrong = 0;
  double one_step_off = 0;
#pragma omp simd reduction(max : largest, largest_relative, used, largest_excess) reduction(+ : wrong, one_step_off)
  for (size_t i = 0; i < errors.size(); ++i) {
    const double error = errors[i];
    const double size = std::abs(wanted[i]);
    const double relative = room.margin * room.rtol * size;
    const double allowed = room.margin * (room.fixed + noise[i]) + relative;
    // A quotient that is NaN is never the larger one.
    const double of_own = error / (size > 0 ? size : HUGE_VAL);
    const double of_allowed = error / allowed;
    const double is_wrong = error > allowed ? 1 : 0;
    const double excess = error > allowed ? error - relative : 0;
    largest = error > largest ? error : largest;
    largest_relative = of_own > largest_relative ? of_own : largest_relative;
    used = of_allowed > used ? of_allowed : used;
    largest_excess = excess > largest_excess ? excess : largest_excess;
    wrong += is_wrong;
    one_step_off += error <= 1 ? is_wrong : 0;
    errors[i] = error > allowed ? error : 0;
  }
  return {largest,
          largest_relative,
          used,
          largest_excess,
          static_cast<uint64_t>(wrong),
          static_cast<uint64_t>(one_step_off)};
}

/// A double loses the low bits of a long integer.
void add_errors_in_low_bits(const Tensor& actual, const Tensor& expected, uint64_t first, std::span<double> errors) {
  const std::vector<uint64_t> got = actual.bits(first, errors.size());
  const std::vector<uint64_t> wanted = expected.bits(first, errors.size());
  for (size_t i = 0; i < errors.size(); ++i) {
    if (errors[i] == 0) errors[i] = static_cast<double>(std::max(got[i], wanted[i]) - std::min(got[i], wanted[i]));
  }
}

/// Goes through two values of one shape. `result_.count` is the position of the block at hand.
class Comparison {
 public:
  Comparison(const Tolerance& tolerance, double zero_point) : tolerance_(tolerance), zero_point_(zero_point) {}

  Difference run(const Datum& actual, const Datum& expected) && {
    compare(actual, expected);
    if (result_.wrong == one_step_off_ && one_step_off_ <= tolerance_.spare) {
      result_.kind = Difference::Kind::kNone;
      result_.wrong = 0;
      result_.first_wrong.clear();
      result_.tolerance_used = std::min(result_.tolerance_used, 1.0);
    } else if (result_.kind != Difference::Kind::kValues || result_.tolerance_used <= 1) {
      result_.tolerance_used = std::numeric_limits<double>::infinity();
    }
    return std::move(result_);
  }

 private:
  static constexpr size_t kMostListed = 6;

  void list_wrong(uint64_t position) {
    if (result_.first_wrong.size() < kMostListed) result_.first_wrong.push_back(position);
  }

  void add_wrong(Difference::Kind kind, uint64_t position) {
    result_.kind = std::max(result_.kind, kind);
    ++result_.wrong;
    list_wrong(position);
  }

  double noise_at(uint64_t position) const { return tolerance_.noise ? (*tolerance_.noise)[position] : 0; }

  void compare_non_finite(double got, double wanted, uint64_t position) {
    const auto tally = [](double number, Difference::Counts& side) {
      side.nans += std::isnan(number) ? 1 : 0;
      side.infinities += std::isinf(number) ? 1 : 0;
    };
    tally(got, result_.actual);
    tally(wanted, result_.expected);
    const bool agree = got == wanted || (std::isnan(got) && std::isnan(wanted));
    if (!agree && std::isfinite(noise_at(position))) add_wrong(Difference::Kind::kNonFinite, position);
  }

  void enter(const Weighed& block, bool floating) {
    result_.largest_error = std::max(result_.largest_error, block.largest_error);
    result_.largest_relative = std::max(result_.largest_relative, block.largest_relative);
    result_.tolerance_used = std::max(result_.tolerance_used, block.tolerance_used);
    result_.largest_excess = std::max(result_.largest_excess, block.largest_excess);
    result_.wrong += block.wrong;
    if (block.wrong > 0) result_.kind = std::max(result_.kind, Difference::Kind::kValues);
    if (!floating) one_step_off_ += block.one_step_off;
  }

  void compare_numbers(const Tensor& actual, const Tensor& expected) {
    static const std::vector<float> no_noise(kBlockOfNumbers);
    const bool floating = is_float(expected.dtype);
    const Room room = {floating ? tolerance_.margin : 1, fixed_allowance(expected, tolerance_),
                       floating ? tolerance_.rtol : 0};
    const uint64_t count = std::min(actual.number_count(), expected.number_count());
    std::vector<double> errors;
    for (uint64_t first = 0; first < count; first += errors.size(), result_.count += errors.size()) {
      errors.resize(std::min(kBlockOfNumbers, count - first));
      std::vector<double> got = actual.numbers(first, errors.size());
      std::vector<double> wanted = read_block(expected, first);
      wanted.resize(errors.size());
      result_.largest_expected = std::max(result_.largest_expected, largest_finite(wanted));
      for (size_t i = 0; zero_point_ != 0 && i < errors.size(); ++i) {
        got[i] -= zero_point_;
        wanted[i] -= zero_point_;
      }
      const auto [non_finite, signed_zeros] = find_errors(got.data(), wanted.data(), errors);
      result_.signed_zeros += signed_zeros;
      if (!floating && bit_width(expected.dtype) == 64) add_errors_in_low_bits(actual, expected, first, errors);
      const float* noise = tolerance_.noise ? &(*tolerance_.noise)[result_.count] : no_noise.data();
      const Weighed weighed = weigh(errors, wanted.data(), noise, room);
      enter(weighed, floating);
      if (non_finite == 0) result_.energies.add(got, wanted);
      if (non_finite == 0 && (weighed.wrong == 0 || result_.first_wrong.size() == kMostListed)) continue;
      for (size_t i = 0; i < errors.size(); ++i) {
        if (errors[i] > 0) list_wrong(result_.count + i);
        if (!std::isfinite(got[i]) || !std::isfinite(wanted[i])) {
          compare_non_finite(got[i], wanted[i], result_.count + i);
        } else if (non_finite > 0) {
          result_.energies.add(got[i], wanted[i]);
        }
      }
    }
  }

  void compare(const Datum& actual, const Datum& expected) {
    for (size_t i = 0; i < actual.items.size(); ++i) compare(actual.items[i], expected.items[i]);
    if (expected.kind != Datum::Kind::kTensor) return;
    const Tensor& got = actual.tensor;
    const Tensor& wanted = expected.tensor;
    if (!wanted.strings || !got.strings) return compare_numbers(got, wanted);
    for (size_t i = 0; i < wanted.strings->size(); ++i, ++result_.count) {
      if (got.strings->at(i) != (*wanted.strings)[i] && noise_at(result_.count) == 0)
        add_wrong(Difference::Kind::kValues, result_.count);
    }
  }

  const Tolerance& tolerance_;
  double zero_point_;
  Difference result_;
  uint64_t one_step_off_ = 0;
};

}  // namespace

Difference difference(const Datum& actual, const Datum& expected, const Tolerance& tolerance, double zero_point) {
  if (tolerance.is_unstable) return {};
  if (have_one_shape(actual, expected)) return Comparison(tolerance, zero_point).run(actual, expected);
  return {.kind = Difference::Kind::kShape, .wrong = 1, .tolerance_used = std::numeric_limits<double>::infinity()};
}

bool have_one_shape(const Datum& first, const Datum& second) {
  return first.kind == second.kind && first.tensor.dtype == second.tensor.dtype &&
         first.tensor.shape == second.tensor.shape && std::ranges::equal(first.items, second.items, have_one_shape);
}

Shape index_of(const Shape& shape, uint64_t position) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = static_cast<int64_t>(position % shape[axis]);
    position /= shape[axis];
  }
  return index;
}

std::vector<double> read_block(const Tensor& tensor, uint64_t first) {
  check_interrupt();
  return tensor.numbers(first, kBlockOfNumbers);
}

double fixed_allowance(const Tensor& expected, const Tolerance& tolerance) {
  if (!is_float(expected.dtype)) {
    return is_integer(expected.dtype) && bit_width(expected.dtype) <= 16 ? tolerance.steps : 0;
  }
  return tolerance.atol + (tolerance.peak > 0 ? tolerance.peak * largest_finite(expected) : 0);
}

}  // namespace biopsy
