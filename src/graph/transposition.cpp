#include "graph/transposition.h"

#include <algorithm>
#include <numeric>

namespace biopsy {
namespace {

/// `strides` are the source's, in elements, along each axis of `shape`.
template <size_t kWidth>
std::string gathered(const std::string& source, const Shape& shape, const Shape& strides) {
  std::string result(source.size(), '\0');
  Shape index(shape.size());
  int64_t start = 0;
  for (char* next = result.data(); next != result.data() + result.size();) {
    for (int64_t i = 0; i < shape.back(); ++i, next += kWidth) {
      std::memcpy(next, &source[(start + i * strides.back()) * kWidth], kWidth);
    }
    for (size_t axis = shape.size() - 1; axis-- > 0;) {
      start += strides[axis];
      if (++index[axis] < shape[axis]) break;
      start -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return result;
}

}  // namespace

Axes channels_last(size_t rank) {
  Axes axes(rank);
  std::ranges::iota(axes, 0);
  std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return axes;
}

Axes inverse(const Axes& axes) {
  Axes result(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) result[axes[i]] = i;
  return result;
}

Tensor transposed(const Tensor& tensor, const Axes& axes) {
  if (axes.size() != tensor.shape.size() || std::ranges::is_sorted(axes)) return tensor;
  const Shape shape = permuted(tensor.shape, axes);
  if (tensor.count() == 0) return reshaped(tensor, shape);
  const int bits = bit_width(tensor.dtype);
  if (tensor.strings || tensor.sparsity || tensor.bytes.size() * 8 != tensor.count() * bits) return tensor;
  Shape strides(shape.size());
  std::exclusive_scan(tensor.shape.rbegin(), tensor.shape.rend(), strides.rbegin(), int64_t{1}, std::multiplies());
  const auto by = [&](const auto& gather) -> Tensor {
    return {tensor.dtype, shape, Bytes(gather(tensor.bytes.to_string(), shape, permuted(strides, axes)))};
  };
  switch (bits) {
    case 8: return by(gathered<1>);
    case 16: return by(gathered<2>);
    case 32: return by(gathered<4>);
    case 64: return by(gathered<8>);
    default: return tensor;
  }
}

Tensor reshaped(Tensor tensor, Shape shape) {
  tensor.shape = std::move(shape);
  return tensor;
}

Tensor in_rank(Tensor tensor, size_t rank) {
  Shape& shape = tensor.shape;
  while (shape.size() > rank && shape[0] == 1) shape.erase(shape.begin());
  while (shape.size() < rank) shape.insert(shape.begin(), 1);
  return tensor;
}

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace biopsy
