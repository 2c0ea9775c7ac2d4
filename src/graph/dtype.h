// Element types, and conversion between their bit patterns and numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace biopsy {

enum class DType : uint8_t {
  kUnknown,
  kBool,
  kInt2,
  kUint2,
  kInt4,
  kUint4,
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kFloat4E2M1,
  kFloat6E2M3,
  kFloat6E3M2,
  kFloat8E4M3FN,
  kFloat8E4M3FNUZ,
  kFloat8E5M2,
  kFloat8E5M2FNUZ,
  kFloat8E8M0,
  kFloat16,
  kBfloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
  kString,
};

/// NumPy's name where it has one, else that of ml_dtypes: "float32", "int4", "float8_e4m3fn".
std::string_view name_of(DType type);
std::optional<DType> dtype_named(std::string_view name);

/// Of one element; 0 for strings and the unknown type.
int bit_width(DType type);
/// Narrow elements are packed across the whole tensor, the first in the lowest bits.
uint64_t storage_size(DType type, uint64_t elements);

/// Complex types count as floating point.
bool is_float(DType type);
/// Not bool.
bool is_integer(DType type);
bool is_signed(DType type);

/// The type of a complex number's two parts; any other type itself.
DType part_type(DType type);

struct Interval {
  double low = 0;
  double high = 0;
};
/// The finite values that the type holds.
Interval range_of(DType type);

/// For real types. 64-bit integers beyond 2^53 are rounded.
double decode(DType type, uint64_t bits);
/// The nearest value that the type holds. Finite numbers stay finite.
uint64_t encode(DType type, double number);

}  // namespace biopsy
