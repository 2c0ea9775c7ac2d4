#include "pair/reordering.h"

#include <algorithm>
#include <numeric>

namespace biopsy::conversion {
namespace {

/// A pixel shuffle has six axes, of which one is the batch.
constexpr size_t kHighestRank = 5;
constexpr size_t kMostReorderings = 24;

/// Whether `coarse` results from merging neighbouring axes of `fine`. Both have as many elements, and no size of 1.
bool merges_into(const Shape& fine, const Shape& coarse) {
  size_t next = 0;
  for (const int64_t size : coarse) {
    int64_t merged = 1;
    while (merged < size && next < fine.size()) merged *= fine[next++];
    if (merged != size) return false;
  }
  return true;
}

/// Those of `fine` that lead to `coarse`, but for the identity.
std::vector<Axes> transpositions_into(const Shape& fine, const Shape& coarse) {
  std::vector<Axes> found;
  if (fine.size() > kHighestRank) return found;
  Axes axes(fine.size());
  std::ranges::iota(axes, 0);
  while (std::ranges::next_permutation(axes).found) {
    if (merges_into(permuted(fine, axes), coarse)) found.push_back(axes);
  }
  return found;
}

size_t count_parted_neighbours(const Reordering& order) {
  size_t parted = 0;
  for (size_t i = 1; i < order.axes.size(); ++i) parted += order.axes[i] != order.axes[i - 1] + 1 ? 1 : 0;
  return parted;
}

}  // namespace

Tensor Reordering::apply(const Tensor& original) const {
  if (is_plain() || original.shape != from) return original;
  return reshaped(transposed(reshaped(original, view), axes), to);
}

Tensor Reordering::undo(const Tensor& converted) const {
  if (is_plain() || converted.shape != to) return converted;
  return reshaped(transposed(reshaped(converted, permuted(view, axes)), inverse(axes)), from);
}

uint64_t Reordering::source_of(uint64_t position) const {
  if (axes.empty()) return position;
  uint64_t source = 0;
  for (const size_t axis : axes | std::views::reverse) {
    uint64_t stride = 1;
    for (size_t inner = axis + 1; inner < view.size(); ++inner) stride *= view[inner];
    source += position % view[axis] * stride;
    position /= view[axis];
  }
  return source;
}

std::vector<Reordering> reorderings_between(const Shape& from, const Shape& to) {
  if (element_count(from) != element_count(to)) return {};
  const Shape source = squeezed(from);
  const Shape target = squeezed(to);
  std::vector<Reordering> orders = {{from, from, {}, to}};
  if (source.size() >= target.size()) {
    for (const Axes& axes : transpositions_into(source, target)) orders.push_back({from, source, axes, to});
  } else {
    for (const Axes& axes : transpositions_into(target, source)) {
      orders.push_back({from, permuted(target, axes), inverse(axes), to});
    }
  }
  std::ranges::stable_sort(orders, {}, count_parted_neighbours);
  orders.resize(std::min(orders.size(), kMostReorderings));
  return orders;
}

}  // namespace biopsy::conversion
