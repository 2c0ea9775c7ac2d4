#include "reduce/shareable.h"

#include <fmt/format.h>

#include <cmath>

#include "base/text.h"

namespace biopsy::moves {
namespace {

bool is_power_of_two(double number) {
  int exponent = 0;
  return std::frexp(std::abs(number), &exponent) == 0.5;
}

}  // namespace

bool is_special(DType dtype, uint64_t bits) {
  constexpr double kSmall = 8;
  const double number = decode(dtype, bits);
  const Interval limits = range_of(dtype);
  if (!std::isfinite(number) || number == 0 || number <= limits.low || number >= limits.high) return true;
  if (std::abs(number) < kSmall && std::abs(number - std::trunc(number)) == 0.5) return true;
  if (!is_float(dtype) && std::abs(number) <= 2 * kSmall) return true;
  if (!is_float(dtype)) return is_power_of_two(number) || is_power_of_two(number - 1) || is_power_of_two(number + 1);
  return is_power_of_two(number) || is_power_of_two(decode(dtype, bits - 1)) ||
         is_power_of_two(decode(dtype, bits + 1));
}

std::optional<uint64_t> shareable(DType dtype, uint64_t bits, int digits, int nudge) {
  const double number = decode(dtype, bits);
  if (std::isnan(number)) return encode(dtype, std::nan(""));  // Its other bits could hold anything.
  if (is_special(dtype, bits)) {
    // A double cannot tell a large integer from its neighbours.
    constexpr double kExact = 0x1p53;
    const bool is_blurred = !is_float(dtype) && std::abs(number) >= kExact && ((bits + 1) & 0xfff) > 2;
    return is_blurred ? encode(dtype, number) : bits;
  }
  int exponent = static_cast<int>(std::floor(std::log10(std::abs(number)))) - (digits - 1);
  if (!is_float(dtype)) exponent = std::max(exponent, 0);
  const double nearest = std::round(number / std::pow(10, exponent));
  for (const int further : {0, nudge < 0 ? -1 : 1}) {
    // Through text, so that the result is the very number that those digits spell.
    const auto rounded = parse_number<double>(fmt::format("{:.0f}e{}", nearest + nudge + further, exponent));
    if (rounded && encode(dtype, *rounded) != bits) return encode(dtype, *rounded);
  }
  return std::nullopt;
}

std::optional<uint64_t> shareable_with_tail(DType dtype, uint64_t bits, int digits, int tail) {
  const std::optional<uint64_t> rounded = shareable(dtype, bits, digits);
  if (!rounded || !is_integer(dtype) || is_special(dtype, *rounded)) return rounded;
  const double number = decode(dtype, *rounded);
  if (std::abs(number) < std::pow(10, digits) || number + tail >= range_of(dtype).high) return rounded;
  return *rounded + tail != bits ? *rounded + tail : *rounded;
}

}  // namespace biopsy::moves
