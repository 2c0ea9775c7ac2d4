#include "graph/dtype.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

namespace biopsy {
namespace {

enum class Family : uint8_t { kOther, kSigned, kUnsigned, kFloat };

struct Layout {
  std::string_view name;
  int bits = 0;
  Family family = Family::kOther;
  // Of floats narrower than 32 bits.
  int mantissa_bits = 0;
  int exponent_bias = 0;
  uint64_t largest_finite = 0;  // Patterns above it, sign aside, are infinite or NaN.
  uint64_t infinity = 0;        // 0 where there is none.
  uint64_t nan = 0;
};

constexpr std::array<Layout, std::to_underlying(DType::kString) + 1> kLayouts = {{
    {"unknown"},
    {"bool", 8},
    {"int2", 2, Family::kSigned},
    {"uint2", 2, Family::kUnsigned},
    {"int4", 4, Family::kSigned},
    {"uint4", 4, Family::kUnsigned},
    {"int8", 8, Family::kSigned},
    {"uint8", 8, Family::kUnsigned},
    {"int16", 16, Family::kSigned},
    {"uint16", 16, Family::kUnsigned},
    {"int32", 32, Family::kSigned},
    {"uint32", 32, Family::kUnsigned},
    {"int64", 64, Family::kSigned},
    {"uint64", 64, Family::kUnsigned},
    {"float4_e2m1fn", 4, Family::kFloat, 1, 1, 0x7},
    {"float6_e2m3fn", 6, Family::kFloat, 3, 1, 0x1f},
    {"float6_e3m2fn", 6, Family::kFloat, 2, 3, 0x1f},
    {"float8_e4m3fn", 8, Family::kFloat, 3, 7, 0x7e, 0, 0x7f},
    {"float8_e4m3fnuz", 8, Family::kFloat, 3, 8, 0x7f, 0, 0x80},
    {"float8_e5m2", 8, Family::kFloat, 2, 15, 0x7b, 0x7c, 0x7f},
    {"float8_e5m2fnuz", 8, Family::kFloat, 2, 16, 0x7f, 0, 0x80},
    {"float8_e8m0fnu", 8, Family::kFloat, 0, 127, 0xfe, 0, 0xff},
    {"float16", 16, Family::kFloat, 10, 15, 0x7bff, 0x7c00, 0x7e00},
    {"bfloat16", 16, Family::kFloat, 7, 127, 0x7f7f, 0x7f80, 0x7fc0},
    {"float32", 32, Family::kFloat},
    {"float64", 64, Family::kFloat},
    {"complex64", 64, Family::kFloat},
    {"complex128", 128, Family::kFloat},
    {"string"},
}};

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

const Layout& layout_of(DType type) { return kLayouts[std::to_underlying(type)]; }

uint64_t sign_bit(const Layout& layout) { return uint64_t{1} << (layout.bits - 1); }

double decode_narrow_float(const Layout& layout, uint64_t bits) {
  if (layout.nan != 0 && bits == layout.nan) return kNan;
  const uint64_t magnitude = bits & (sign_bit(layout) - 1);
  const double sign = bits == magnitude ? 1 : -1;
  if (magnitude > layout.largest_finite) return magnitude == layout.infinity ? sign * HUGE_VAL : kNan;
  const uint64_t one = uint64_t{1} << layout.mantissa_bits;
  const auto exponent = static_cast<int>(magnitude / one);
  const auto significand = static_cast<double>(magnitude % one + (exponent > 0 ? one : 0));
  return sign * std::ldexp(significand, std::max(exponent, 1) - layout.exponent_bias - layout.mantissa_bits);
}

uint64_t encode_narrow_float(const Layout& layout, double number) {
  if (std::isnan(number)) return layout.nan;
  uint64_t magnitude = layout.infinity != 0 ? layout.infinity : layout.largest_finite;
  if (std::isfinite(number)) {
    const int lowest = 1 - layout.exponent_bias;
    const int exponent = number == 0 ? lowest : std::max(std::ilogb(number), lowest);
    // The hidden bit of a normal number carries into the exponent field, which makes this right for both kinds.
    const auto significand = std::llrint(std::ldexp(std::abs(number), layout.mantissa_bits - exponent));
    magnitude = (static_cast<uint64_t>(exponent - lowest) << layout.mantissa_bits) + significand;
    magnitude = std::min(magnitude, layout.largest_finite);
  }
  return number < 0 && magnitude != 0 ? magnitude | sign_bit(layout) : magnitude;
}

}  // namespace

std::string_view name_of(DType type) { return layout_of(type).name; }

std::optional<DType> dtype_named(std::string_view name) {
  const auto* found = std::ranges::find(kLayouts, name, &Layout::name);
  if (found == kLayouts.end()) return std::nullopt;
  return static_cast<DType>(found - kLayouts.begin());
}

int bit_width(DType type) { return layout_of(type).bits; }

uint64_t storage_size(DType type, uint64_t elements) { return (elements * bit_width(type) + 7) / 8; }

bool is_float(DType type) { return layout_of(type).family == Family::kFloat; }

bool is_integer(DType type) { return is_signed(type) || layout_of(type).family == Family::kUnsigned; }

bool is_signed(DType type) { return layout_of(type).family == Family::kSigned; }

DType part_type(DType type) {
  if (type == DType::kComplex64) return DType::kFloat32;
  return type == DType::kComplex128 ? DType::kFloat64 : type;
}

Interval range_of(DType type) {
  type = part_type(type);
  const Layout& layout = layout_of(type);
  if (is_integer(type)) {
    const double past_end = std::ldexp(1, layout.bits - (is_signed(type) ? 1 : 0));
    return {is_signed(type) ? -past_end : 0, std::floor(std::nextafter(past_end, 0))};
  }
  if (!is_float(type)) return {0, 1};
  double largest = std::numeric_limits<double>::max();
  if (type == DType::kFloat32) largest = std::numeric_limits<float>::max();
  if (layout.bits < 32) largest = decode(type, layout.largest_finite);
  return {type == DType::kFloat8E8M0 ? decode(type, 0) : -largest, largest};
}

double decode(DType type, uint64_t bits) {
  const Layout& layout = layout_of(type);
  if (type == DType::kFloat32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (type == DType::kFloat64) return std::bit_cast<double>(bits);
  if (type == DType::kFloat8E8M0) {
    return bits == layout.nan ? kNan : std::ldexp(1, static_cast<int>(bits) - layout.exponent_bias);
  }
  if (is_float(type)) return decode_narrow_float(layout, bits);
  if (!is_signed(type)) return static_cast<double>(bits);
  const int unused = 64 - layout.bits;
  return static_cast<double>(static_cast<int64_t>(bits << unused) >> unused);
}

uint64_t encode(DType type, double number) {
  if (type == DType::kBool) return number != 0 ? 1 : 0;
  const Layout& layout = layout_of(type);
  const Interval range = range_of(type);
  if (std::isfinite(number) || !is_float(type)) number = std::clamp(number, range.low, range.high);
  if (type == DType::kFloat32) return std::bit_cast<uint32_t>(static_cast<float>(number));
  if (type == DType::kFloat64) return std::bit_cast<uint64_t>(number);
  if (type == DType::kFloat8E8M0) {
    return std::isfinite(number) ? std::lround(std::log2(number)) + layout.exponent_bias : layout.nan;
  }
  if (is_float(type)) return encode_narrow_float(layout, number);
  if (std::isnan(number) || layout.bits == 0) return 0;
  const uint64_t bits =
      number < 0 ? static_cast<uint64_t>(std::llround(number)) : static_cast<uint64_t>(std::round(number));
  return bits & (~uint64_t{0} >> (64 - layout.bits));
}

}  // namespace biopsy
