#include "oracle/difference.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace biopsy {
namespace {

double largest_finite(const Tensor& tensor) {
  double peak = 0;
  for (uint64_t first = 0; first < tensor.number_count(); first += kBlockOfNumbers) {
    for (const double number : read_block(tensor, first)) {
      if (std::abs(number) > peak && std::isfinite(number)) peak = std::abs(number);
    }
  }
  return peak;
}

/// Goes through two values of one shape. `result_.count` is the position of the number at hand.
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
  void add_wrong(Difference::Kind kind) {
    constexpr size_t kMostListed = 6;
    result_.kind = std::max(result_.kind, kind);
    ++result_.wrong;
    if (result_.first_wrong.size() < kMostListed) result_.first_wrong.push_back(result_.count);
  }

  double noise() const { return tolerance_.noise ? (*tolerance_.noise)[result_.count] : 0; }

  void compare_non_finite(double got, double wanted) {
    const auto tally = [](double number, Difference::Counts& side) {
      side.nans += std::isnan(number) ? 1 : 0;
      side.infinities += std::isinf(number) ? 1 : 0;
    };
    tally(got, result_.actual);
    tally(wanted, result_.expected);
    const bool agree = got == wanted || (std::isnan(got) && std::isnan(wanted));
    if (!agree && std::isfinite(noise())) add_wrong(Difference::Kind::kNonFinite);
  }

  void weigh(double error, double wanted, double fixed, bool floating) {
    result_.largest_error = std::max(result_.largest_error, error);
    if (wanted != 0) result_.largest_relative = std::max(result_.largest_relative, error / std::abs(wanted));
    const double margin = floating ? tolerance_.margin : 1;
    const double relative = floating ? margin * tolerance_.rtol * std::abs(wanted) : 0;
    const double allowed = margin * (fixed + noise()) + relative;
    result_.tolerance_used = std::max(result_.tolerance_used, error / allowed);
    if (error <= allowed) return;
    add_wrong(Difference::Kind::kValues);
    result_.largest_excess = std::max(result_.largest_excess, error - relative);
    if (!floating && error <= 1) ++one_step_off_;
  }

  void compare_numbers(const Tensor& actual, const Tensor& expected) {
    result_.largest_expected = std::max(result_.largest_expected, largest_finite(expected));
    const bool floating = is_float(expected.dtype);
    const bool is_long = !floating && bit_width(expected.dtype) == 64;  // A double would lose its low bits.
    const double fixed = fixed_allowance(expected, tolerance_);
    const uint64_t count = std::min(actual.number_count(), expected.number_count());
    for (uint64_t first = 0; first < count; first += kBlockOfNumbers) {
      const std::vector<double> all_got = read_block(actual, first);
      const std::vector<double> all_wanted = read_block(expected, first);
      const std::vector<uint64_t> got_bits = actual.bits(first, is_long ? kBlockOfNumbers : 0);
      const std::vector<uint64_t> wanted_bits = expected.bits(first, is_long ? kBlockOfNumbers : 0);
      for (size_t i = 0; i < std::min(all_got.size(), all_wanted.size()); ++i, ++result_.count) {
        const double got = all_got[i] - zero_point_;
        const double wanted = all_wanted[i] - zero_point_;
        if (!std::isfinite(got) || !std::isfinite(wanted)) {
          compare_non_finite(got, wanted);
          continue;
        }
        result_.energies.add(got, wanted);
        if (got != wanted) {
          weigh(std::abs(got - wanted), wanted, fixed, floating);
        } else if (is_long && got_bits[i] != wanted_bits[i]) {
          const auto [low, high] = std::minmax(got_bits[i], wanted_bits[i]);
          weigh(static_cast<double>(high - low), wanted, fixed, floating);
        } else if (std::signbit(all_got[i]) != std::signbit(all_wanted[i])) {
          ++result_.signed_zeros;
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
      if (got.strings->at(i) != (*wanted.strings)[i] && noise() == 0) add_wrong(Difference::Kind::kValues);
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
  // Locating an error reads every value of a model several times, so the usual type skips the general decoder.
  if (tensor.dtype != DType::kFloat32) return tensor.numbers(first, kBlockOfNumbers);
  std::vector<float> block(std::min(kBlockOfNumbers, tensor.number_count() - first));
  tensor.bytes.read(first * sizeof(float), {reinterpret_cast<char*>(block.data()), block.size() * sizeof(float)});
  return {block.data(), block.data() + block.size()};
}

double fixed_allowance(const Tensor& expected, const Tolerance& tolerance) {
  if (!is_float(expected.dtype)) {
    return is_integer(expected.dtype) && bit_width(expected.dtype) <= 16 ? tolerance.steps : 0;
  }
  return tolerance.atol + (tolerance.peak > 0 ? tolerance.peak * largest_finite(expected) : 0);
}

}  // namespace biopsy
