#include "anonymize/harmless.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace biopsy {
namespace {

using namespace std::numbers;

// Those of GELU in its several spellings, then of logarithms and angles.
constexpr std::array kFamous = {
    sqrt2, sqrt2* inv_sqrtpi, 0.044715, 0.044715 * sqrt2* inv_sqrtpi, 1.702, 2 * inv_sqrtpi, ln2, ln10, e, pi, pi / 2,
    2 * pi};

}  // namespace

bool is_well_known(double number, DType dtype) {
  const double size = std::abs(number);
  if (!std::isfinite(number) || size == 0 || size >= std::min(range_of(dtype).high, 1e30)) return true;
  // A narrow type has so few values that a long list would cover a good share of them.
  const bool narrow = is_float(dtype) && bit_width(dtype) <= 16;
  const double largest_integer = narrow ? 64 : 1024;
  const auto equals = [&](double candidate) {
    if (!is_float(dtype)) return candidate == size;
    return narrow ? decode(dtype, encode(dtype, candidate)) == size : std::abs(candidate - size) <= 2e-7 * size;
  };
  for (const double power : {1.0, -1.0, 2.0, -2.0}) {
    const double integer = std::round(std::pow(size, power));
    if (integer >= 1 && integer <= largest_integer && equals(std::pow(integer, 1 / power))) return true;
  }
  const double decade = std::pow(10, std::floor(std::log10(size)));
  if (equals(std::round(size / decade) * decade) || equals(std::exp2(std::round(std::log2(size))))) return true;
  // People round these by hand.
  const auto is_near = [&](double famous) { return equals(famous) || std::abs(famous - size) <= 2e-5 * size; };
  return std::ranges::any_of(kFamous, [&](double famous) { return is_near(famous) || is_near(1 / famous); });
}

bool is_mask(const Tensor& tensor) {
  constexpr double kShutsSoftmax = -1e4;
  if (tensor.number_count() == 0) return false;
  const double first = tensor.numbers(0, 1)[0];
  bool uniform = is_well_known(first, part_type(tensor.dtype));
  bool switches = true;
  // Blocks start small, since weights give themselves away at once.
  for (uint64_t at = 0, block = 16; at < tensor.number_count();
       at += block, block = std::min<uint64_t>(2 * block, 1 << 15)) {
    for (const double number : tensor.numbers(at, block)) {
      uniform = uniform && number == first;
      switches =
          switches && (number == 0 || number == 1 || (number <= kShutsSoftmax && is_well_known(number, tensor.dtype)));
      if (!uniform && !switches) return false;
    }
  }
  return true;
}

}  // namespace biopsy
