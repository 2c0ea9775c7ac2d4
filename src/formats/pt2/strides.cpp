#include "formats/pt2/strides.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/hash.h"
#include "base/limits.h"

namespace biopsy::pt2 {
namespace {

constexpr auto kLargestStride = static_cast<int64_t>(limits::kElements);

int64_t capped_product(int64_t stride, int64_t size) {
  size = std::max<int64_t>(size, 1);
  return stride > kLargestStride / size ? kLargestStride : stride * size;
}

class GatheredBytes final : public ByteSource {
 public:
  GatheredBytes(Bytes storage, uint64_t element_size, Shape shape, Shape strides)
      : storage_(std::move(storage)), width_(element_size), shape_(std::move(shape)), strides_(std::move(strides)) {}

  void read(uint64_t offset, std::span<char> out) const override {
    constexpr uint64_t kMostAtOnce = 1 << 18;
    while (!out.empty()) {
      const uint64_t skipped = offset % width_;
      const uint64_t count = std::min(kMostAtOnce, (skipped + out.size() + width_ - 1) / width_);
      const std::string block = elements(offset / width_, count);
      const uint64_t taken = std::min<uint64_t>(out.size(), block.size() - skipped);
      std::memcpy(out.data(), block.data() + skipped, taken);
      out = out.subspan(taken);
      offset += taken;
    }
  }

  uint64_t fingerprint(uint64_t offset, uint64_t size) const override {
    uint64_t hash = combine(combine(storage_.fingerprint(), offset), size);
    for (size_t axis = 0; axis < shape_.size(); ++axis) hash = combine(combine(hash, shape_[axis]), strides_[axis]);
    return hash;
  }

 private:
  uint64_t place_of(uint64_t element) const {
    uint64_t place = 0;
    for (size_t axis = shape_.size(); axis-- > 0;) {
      place += element % shape_[axis] * strides_[axis];
      element /= shape_[axis];
    }
    return place * width_;
  }

  /// Goes through the storage forwards, a page at a time.
  std::string elements(uint64_t first, uint64_t count) const {
    constexpr uint64_t kPage = 4096;
    std::vector<std::pair<uint64_t, uint64_t>> places(count);
    for (uint64_t i = 0; i < count; ++i) places[i] = {place_of(first + i), i * width_};
    std::ranges::sort(places);
    std::string result(count * width_, '\0');
    std::string page;
    uint64_t page_start = 0;
    for (const auto& [from, to] : places) {
      if (from + width_ > page_start + page.size()) {
        page_start = from;
        page = storage_.slice(from, std::min(kPage, storage_.size() - from)).to_string();
      }
      std::memcpy(&result[to], &page[from - page_start], width_);
    }
    return result;
  }

  Bytes storage_;
  uint64_t width_;
  Shape shape_;
  Shape strides_;
};

}  // namespace

Arrangement row_major(size_t rank) {
  Arrangement arrangement;
  for (size_t axis = rank; axis-- > 0;) arrangement.push_back({.axis = axis});
  return arrangement;
}

bool is_row_major(const Shape& shape, const Shape& strides) {
  if (std::ranges::contains(shape, 0)) return true;
  const Shape plain = strides_of(shape, row_major(shape.size()));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != plain[axis]) return false;
  }
  return true;
}

Arrangement arrangement_of(const Shape& shape, const Shape& strides) {
  Arrangement arrangement = row_major(shape.size());
  std::ranges::stable_sort(arrangement, {}, [&](const Spacing& spacing) {
    return std::pair(strides[spacing.axis], shape[spacing.axis] != 1);
  });
  int64_t extent = 1;
  for (Spacing& spacing : arrangement) {
    const int64_t stride = std::clamp<int64_t>(strides[spacing.axis], 0, kLargestStride);
    spacing.repeats = stride == 0;
    if (spacing.repeats) continue;
    spacing.gap = std::max<int64_t>(stride - extent, 0);
    extent = capped_product(extent + spacing.gap, shape[spacing.axis]);
  }
  return arrangement;
}

Arrangement packed(Arrangement arrangement) {
  std::ranges::stable_partition(arrangement, [](const Spacing& spacing) { return !spacing.repeats; });
  for (Spacing& spacing : arrangement) spacing = {.axis = spacing.axis};
  return arrangement;
}

Shape strides_of(const Shape& shape, const Arrangement& arrangement) {
  Shape strides(shape.size());
  int64_t extent = 1;
  for (const Spacing& spacing : arrangement) {
    if (spacing.repeats) continue;
    strides[spacing.axis] = extent + spacing.gap;
    extent = capped_product(strides[spacing.axis], shape[spacing.axis]);
  }
  return strides;
}

uint64_t span_of(const Shape& shape, const Shape& strides) {
  if (element_count(shape) == 0) return 0;
  uint64_t span = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] < 0) fail("it is damaged: a tensor has a negative stride");
    if (shape[axis] > 1) span += capped_product(strides[axis], shape[axis] - 1);
  }
  return span;
}

Bytes gather(const Bytes& storage, uint64_t element_size, const Shape& shape, const Shape& strides) {
  const uint64_t size = element_count(shape) * element_size;
  if (is_row_major(shape, strides)) return storage.slice(0, size);
  return {std::make_shared<GatheredBytes>(storage, element_size, shape, strides), size};
}

Bytes storage_for(const Tensor& tensor, uint64_t element_size, const Arrangement& arrangement) {
  const Shape plain = strides_of(tensor.shape, row_major(tensor.shape.size()));
  Shape shape;
  Shape strides;
  for (const Spacing& spacing : arrangement | std::views::reverse) {
    shape.push_back(tensor.shape[spacing.axis]);
    strides.push_back(plain[spacing.axis]);
  }
  return gather(tensor.bytes, element_size, shape, strides);
}

}  // namespace biopsy::pt2
