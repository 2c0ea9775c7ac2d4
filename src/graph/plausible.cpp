#include "graph/plausible.h"

#include <algorithm>
#include <cmath>

namespace biopsy {
namespace {

Interval integer_range(DType dtype, const Use& use) {
  const Interval whole = range_of(dtype);
  switch (use.role) {
    case Role::kIndex: return {0, static_cast<double>(std::max<int64_t>(use.extent - 1, 0))};
    case Role::kSteering:
    case Role::kStructure:
    case Role::kMask: return {1, 1};
    case Role::kZeroPoint: return {middle_of(dtype), middle_of(dtype)};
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
    case Role::kIndex:
    case Role::kZeroPoint: return {0, 0};
    case Role::kSteering:
    case Role::kStructure:
    case Role::kMask: return {1, 1};
    case Role::kScale: return {0.001, 0.002};
    case Role::kGain: return {0.875, 1.125};
    case Role::kBias: return {-0.0625, 0.0625};
    case Role::kPositive:
    case Role::kNonZero: return {0.75, 1.25};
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
  if (dtype == DType::kBool) return {use.role == Role::kMask || use.role >= Role::kSteering ? 1.0 : 0.0, 1};
  return is_float(dtype) ? float_range(use) : integer_range(dtype, use);
}

}  // namespace biopsy
