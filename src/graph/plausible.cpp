#include "graph/plausible.h"

#include <algorithm>
#include <cmath>

namespace biopsy {
namespace {

/// The middle of the range, in every one of the zero points that an element packs.
double zero_point_for(DType dtype, const Use& use) {
  constexpr int64_t kByte = 8;
  if (use.extent <= 0 || use.extent > kByte) return middle_of(dtype);
  const int middle = 1 << (use.extent - 1);
  if (is_float(dtype)) return middle;
  if (dtype != DType::kUint8) return middle_of(dtype);
  int packed = 0;
  for (int64_t shift = 0; shift + use.extent <= kByte; shift += use.extent) packed |= middle << shift;
  return packed;
}

Interval integer_range(DType dtype, const Use& use) {
  const Interval whole = range_of(dtype);
  switch (use.role) {
    case Role::kIndex: return {0, static_cast<double>(std::max<int64_t>(use.extent - 1, 0))};
    case Role::kSteering:
    case Role::kStructure:
    case Role::kMask: return {1, 1};
    case Role::kScale:
    case Role::kPositive:
    case Role::kNonZero:
    case Role::kUpperBound: return {1, 7};
    case Role::kLowerBound: return {-7, 0};
    case Role::kBias: return {-64, 64};  // Small beside a quantised sum.
    default: break;
  }
  if (bit_width(dtype) > 16) return {0, 7};
  // Narrow integers are quantised numbers. Symmetric weights leave out the lowest value.
  return {is_signed(dtype) ? -whole.high : 0, whole.high};
}

Interval float_range(const Use& use) {
  switch (use.role) {
    case Role::kIndex: return {0, 0};
    case Role::kSteering:
    case Role::kStructure:
    case Role::kMask: return {1, 1};
    case Role::kScale: return {0.001, 0.002};
    case Role::kGain: return {0.875, 1.125};
    case Role::kBias: return {-0.0625, 0.0625};
    case Role::kPositive:
    case Role::kNonZero: return {0.75, 1.25};
    case Role::kFraction: return {0.25, 0.75};
    case Role::kLowerBound: return {-2, -1};
    case Role::kUpperBound: return {1, 2};
    case Role::kUnitRange: return {-0.875, 0.875};
    case Role::kKernel: {
      // An even spread over ±w has the variance w² / 3.
      const double reach = std::sqrt(3 / static_cast<double>(std::max<int64_t>(use.extent, 3)));
      return {-reach, reach};
    }
    default: return {-1, 1};
  }
}

}  // namespace

double middle_of(DType dtype) { return is_integer(dtype) && !is_signed(dtype) ? (range_of(dtype).high + 1) / 2 : 0; }

Interval plausible_range(DType dtype, const Use& use) {
  if (dtype == DType::kBool) {
    const bool switches = use.role == Role::kMask || use.role == Role::kSteering || use.role == Role::kStructure;
    return {switches ? 1.0 : 0.0, 1};
  }
  if (use.role == Role::kZeroPoint) return {zero_point_for(dtype, use), zero_point_for(dtype, use)};
  return is_float(dtype) ? float_range(use) : integer_range(dtype, use);
}

}  // namespace biopsy
