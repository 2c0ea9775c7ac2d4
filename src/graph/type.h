#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/dtype.h"

namespace biopsy {

using Shape = std::vector<int64_t>;

/// Throws `Error` for a negative dimension, or a rank or count past the limits.
uint64_t element_count(const Shape& shape);

/// "[1,3,224,224]"
std::string to_string(const Shape& shape);

struct Dim {
  int64_t size = -1;    ///< Negative when it is only known at run time.
  std::string symbol;   ///< Equal symbols mean equal sizes, throughout the model.
  int64_t nominal = 1;  ///< A size to use for an unknown one until a run says otherwise.

  bool known() const { return size >= 0; }
  int64_t size_or_nominal() const { return known() ? size : nominal; }
  bool operator==(const Dim&) const = default;
};

struct Type {
  enum class Kind : uint8_t {
    kUnknown,
    kTensor,
    kSparseTensor,
    kSequence,  ///< Of `elements[0]`.
    kOptional,  ///< Of `elements[0]`.
    kMap,       ///< From `dtype` to `elements[0]`.
    kTuple,     ///< Of `elements`.
    kHandle,    ///< Refers to something in the runtime, such as a variable, a table or a closure.
    kToken,     ///< Orders side effects and carries no data.
  };

  Kind kind = Kind::kUnknown;
  DType dtype = DType::kUnknown;
  std::optional<std::vector<Dim>> dims;  ///< Nothing when the rank is unknown.
  std::vector<Type> elements;
  int32_t newer_dtype = 0;  ///< The format's number for an element type that is newer than biopsy.

  static Type tensor(DType dtype, const Shape& shape);

  /// Whether data of this type can be handed to a runtime and taken from it.
  bool is_data() const;
  /// Whether a tensor of this shape fits what is known of the type's.
  bool admits(const Shape& shape) const;
  /// The shape, if every dimension is known.
  std::optional<Shape> static_shape() const;
  /// The shape, with nominal sizes for unknown ones. Empty when the rank is unknown.
  Shape nominal_shape() const;

  bool operator==(const Type&) const = default;
};

/// Reads a tensor's type as `to_string` writes it.
std::optional<Type> parse_tensor_type(std::string_view text);

/// "float32[batch,3,?]", "sequence<int64[]>"; "float32[...]" when the rank is unknown.
std::string to_string(const Type& type);

}  // namespace biopsy
