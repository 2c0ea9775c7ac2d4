// NumPy's .npy format. Pickles are never read.
#pragma once

#include "graph/tensor.h"

namespace biopsy {

/// An array as NumPy has it in memory.
struct NumpyArray {
  std::string type;  ///< "<f4"
  Shape shape;
  Bytes data;  ///< May go on past the array's end.
  bool is_column_major = false;
};

/// These two convert as `read_npy` and `write_npy` do.
Tensor from_numpy(const NumpyArray& array);
NumpyArray to_numpy(const Tensor& tensor);

/// What comes before the data in its file, byte for byte as NumPy writes it.
std::string npy_header(const NumpyArray& array);

/// Leaves plain little-endian data where it is. Converts strings, Fortran order and big-endian numbers.
Tensor read_npy(const Bytes& file);

/// A type that NumPy lacks is written as its `bits_type`.
Bytes write_npy(const Tensor& tensor);

/// Whether its file gave only the width of an element, as for bfloat16. It then holds the bits, as unsigned integers.
bool is_untyped(const Tensor& tensor);

/// The unsigned type in which NumPy holds one element of a type that it lacks; any other type itself.
DType bits_type(DType dtype);

/// Reads a tensor of `bits_type(dtype)` as `dtype`.
Tensor from_bits(const Tensor& bits, DType dtype);

}  // namespace biopsy
