// How a value stores real numbers, and how far two tensors are apart once both are decoded.
#pragma once

#include <optional>
#include <vector>

#include "graph/dataflow.h"
#include "oracle/energies.h"

namespace biopsy::conversion {

/// real = scale * (stored - zero point)
struct Coding {
  DType dtype = DType::kFloat32;
  double scale = 1;
  double zero_point = 0;
  /// The constants that hold those, where the format keeps them in operands.
  ValueId scale_value = kNone;
  ValueId zero_point_value = kNone;

  bool is_quantized() const { return !is_float(dtype); }
  /// The real numbers that it can hold.
  Interval range() const;
  bool operator==(const Coding&) const = default;
};

/// For floats, and for integers with one scale of their own.
std::optional<Coding> declared_coding(const Value& value);

/// Integers and truth values.
inline bool is_whole(DType dtype) { return is_integer(dtype) || dtype == DType::kBool; }

/// For each value, also where a constant scale is an operand of a node beside it.
std::vector<std::optional<Coding>> find_codings(const Dataflow& flow);

/// Up to `count` real numbers from `first` on.
std::vector<double> read_real(const Tensor& tensor, const Coding& coding, uint64_t first, uint64_t count);

/// As a runtime would convert it: what is too large for a float becomes infinite.
Tensor recoded(const Tensor& tensor, const Coding& from, const Coding& to);

/// Ruined for another shape.
Energies energies_of(const Tensor& actual, const Coding& coding, const Tensor& expected,
                     const Coding& expected_coding = {});

}  // namespace biopsy::conversion
