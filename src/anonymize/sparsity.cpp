#include "anonymize/sparsity.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"

namespace biopsy {
namespace {

[[noreturn]] void inconsistent() { fail("a sparse tensor's indices do not fit its shape, so it cannot be scrambled"); }

/// Where the `index`th of `parts` equal parts of `total` starts.
uint64_t share(uint64_t total, uint64_t parts, uint64_t index) {
  return total / parts * index + std::min(index, total % parts);
}

/// Appends `count` ascending positions below `size`, one from each of `count` equal stretches.
void draw_positions(uint64_t count, uint64_t size, Random& random, std::vector<int64_t>& out) {
  if (count > size) inconsistent();
  for (uint64_t i = 0; i < count; ++i) {
    const uint64_t start = share(size, count, i);
    out.push_back(static_cast<int64_t>(start + random.below(share(size, count, i + 1) - start)));
  }
}

Tensor redraw_coordinates(const Tensor& old, const Shape& dense_shape, Random& random) {
  if (old.shape.empty() || old.number_count() != old.count()) inconsistent();
  std::vector<int64_t> positions;
  draw_positions(old.count() == 0 ? 0 : old.shape[0], element_count(dense_shape), random, positions);
  if (old.shape.size() == 1) return Tensor::of_integers(old.dtype, old.shape, positions);
  std::vector<int64_t> coordinates(positions.size() * dense_shape.size());
  for (size_t i = 0; i < positions.size(); ++i) {
    for (size_t axis = dense_shape.size(); axis-- > 0; positions[i] /= dense_shape[axis]) {
      coordinates[i * dense_shape.size() + axis] = positions[i] % dense_shape[axis];
    }
  }
  return Tensor::of_integers(old.dtype, old.shape, coordinates);
}

/// The number of indices along a compressed level: the dimension's size, in blocks if it has them.
uint64_t level_size(const Sparsity& sparsity, size_t level) {
  const std::vector<int64_t>& order = sparsity.traversal_order;
  const int64_t rank = std::ssize(sparsity.dense_shape);
  if (order.size() != sparsity.levels.size() || order[level] < 0 || order[level] >= rank) inconsistent();
  int64_t size = sparsity.dense_shape[order[level]];
  for (size_t inner = 0; inner < order.size(); ++inner) {
    const int64_t block = std::max<int64_t>(order[inner], -1) - rank;
    if (block >= 0 && block < std::ssize(sparsity.block_map) && sparsity.block_map[block] == order[level]) {
      size /= std::max<int64_t>(sparsity.levels[inner].dense_size, 1);
    }
  }
  return size;
}

}  // namespace

Sparsity redraw(const Sparsity& sparsity, uint64_t seed) {
  Random random(seed);
  Sparsity result = sparsity;
  if (result.coordinates) result.coordinates = redraw_coordinates(*result.coordinates, sparsity.dense_shape, random);
  for (size_t i = 0; i < result.levels.size(); ++i) {
    Sparsity::Level& level = result.levels[i];
    if (!level.segments || !level.indices || level.segments->count() < 2) continue;
    const uint64_t rows = level.segments->count() - 1;
    const uint64_t count = level.indices->count();
    const uint64_t size =
        std::min(level_size(sparsity, i), static_cast<uint64_t>(range_of(level.indices->dtype).high) + 1);
    std::vector<int64_t> segments = {0};
    std::vector<int64_t> indices;
    for (uint64_t row = 0; row < rows; ++row) {
      draw_positions(share(count, rows, row + 1) - share(count, rows, row), size, random, indices);
      segments.push_back(std::ssize(indices));
    }
    level.segments = Tensor::of_integers(level.segments->dtype, level.segments->shape, segments);
    level.indices = Tensor::of_integers(level.indices->dtype, level.indices->shape, indices);
  }
  return result;
}

}  // namespace biopsy
