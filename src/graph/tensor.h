#pragma once

#include <any>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "graph/type.h"

namespace biopsy {

struct Sparsity;

/// Cheap to copy. Asking for the type or shape never touches the data.
struct Tensor {
  DType dtype = DType::kUnknown;
  Shape shape;  ///< Of the stored elements; a sparse tensor's dense shape is in `sparsity`.
  Bytes bytes;  ///< Row-major, little-endian, narrow elements packed. Empty for strings.
  std::shared_ptr<const std::vector<std::string>> strings;
  std::shared_ptr<const Sparsity> sparsity;
  std::any origin;

  static Tensor of_numbers(DType dtype, Shape shape, std::span<const double> numbers);
  static Tensor of_integers(DType dtype, Shape shape, std::span<const int64_t> integers);
  /// From one bit pattern per element; complex numbers take two.
  static Tensor of_bits(DType dtype, Shape shape, std::span<const uint64_t> bits);
  static Tensor of_strings(Shape shape, std::vector<std::string> strings);
  static Tensor filled(DType dtype, Shape shape, double number);

  uint64_t count() const { return element_count(shape); }
  uint64_t byte_size() const;
  Type type() const;

  /// How many numbers the data holds: two per complex element, none for strings, fewer if the data is cut short.
  uint64_t number_count() const;
  /// These read numbers `first` to `first + count`, as far as they exist.
  std::vector<uint64_t> bits(uint64_t first = 0, uint64_t count = UINT64_MAX) const;
  std::vector<double> numbers(uint64_t first = 0, uint64_t count = UINT64_MAX) const;
  /// Exact for every integer type.
  std::vector<int64_t> integers(uint64_t first = 0, uint64_t count = UINT64_MAX) const;
};

/// Where the stored elements of a sparse tensor sit. A format uses either `coordinates` or `levels`.
struct Sparsity {
  /// One traversed dimension: dense, or compressed in the manner of CSR.
  struct Level {
    int64_t dense_size = 0;
    std::optional<Tensor> segments;
    std::optional<Tensor> indices;
  };

  Shape dense_shape;
  std::optional<Tensor> coordinates;  ///< Ascending: [count] linear positions, or [count, rank].
  std::vector<Level> levels;
  std::vector<int64_t> traversal_order;  ///< The dimension of each level; those past the rank are block dimensions.
  std::vector<int64_t> block_map;        ///< The dimension that each block dimension divides.
};

/// The part of a dense tensor that starts at index 0 of every axis and has the given, smaller shape.
Tensor leading_corner(const Tensor& tensor, const Shape& shape);

/// The first slice along `axis`, without that axis.
Tensor first_slice(const Tensor& tensor, int64_t axis);

/// Hashes type, shape and content. Without `by_content`, data on disk is identified by its place instead of read.
uint64_t fingerprint(const Tensor& tensor, bool by_content);

/// "[1, 2, 3, ...]", or the bare element of a scalar.
std::string preview(const Tensor& tensor, size_t most);

/// What a value holds at run time.
struct Datum {
  enum class Kind : uint8_t { kTensor, kSequence, kMap, kNone };
  Kind kind = Kind::kTensor;
  Tensor tensor;
  std::vector<Datum> items;  ///< A sequence's elements, or a map's keys and its values as two tensors.

  Type type() const;
};

uint64_t fingerprint(const Datum& datum);

/// Calls `visit` on every tensor in the datum.
template <typename D, typename Visit>
void for_each_tensor(D& datum, const Visit& visit) {
  if (datum.kind == Datum::Kind::kTensor) visit(datum.tensor);
  for (auto& item : datum.items) for_each_tensor(item, visit);
}

}  // namespace biopsy
