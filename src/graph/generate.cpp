#include "graph/generate.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/hash.h"
#include "base/vectorised.h"

namespace biopsy {
namespace {

// Data is made in blocks of this many bytes, each from a key of its own.
constexpr uint32_t kBlockSize = 4096;
constexpr uint32_t kWords = kBlockSize / 4;
using Block = std::array<uint32_t, kWords>;

/// A counter-based hash in 32-bit arithmetic, which vectorises on every instruction set.
inline uint32_t noise(uint64_t key, uint32_t index) {
  uint32_t x = index * 0x9e3779b9 + static_cast<uint32_t>(key);
  x = (x ^ (x >> 16)) * 0x85ebca6b;
  x ^= static_cast<uint32_t>(key >> 32);
  x = (x ^ (x >> 13)) * 0xc2b2ae35;
  return x ^ (x >> 16);
}

inline float scaled(uint32_t bits, float low, float step) {
  return low + static_cast<float>(static_cast<int32_t>(bits)) * step;
}

/// Without branches. Moving the exponent by a multiplication would make denormals, which are slow.
inline uint32_t to_float16(float number) {
  const auto bits = std::bit_cast<uint32_t>(number);
  const uint32_t magnitude = bits & 0x7fffffff;
  const uint32_t normal = (magnitude - 0x38000000 + 0x1000) >> 13;
  const uint32_t denormal = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000;
  const uint32_t is_denormal = 0 - static_cast<uint32_t>(magnitude < 0x38800000);
  return (bits >> 16 & 0x8000) | (denormal & is_denormal) | (normal & ~is_denormal);
}

BIOPSY_VECTORISED void fill_float32(Block& out, uint64_t key, float low, float width) {
  const float step = width * 0x1p-24F;
  for (uint32_t i = 0; i < kWords; ++i) out[i] = std::bit_cast<uint32_t>(scaled(noise(key, i) >> 8, low, step));
}

BIOPSY_VECTORISED void fill_float16(Block& out, uint64_t key, float low, float width) {
  const float step = width * 0x1p-16F;
  for (uint32_t i = 0; i < kWords; ++i) {
    const uint32_t x = noise(key, i);
    out[i] = to_float16(scaled(x & 0xffff, low, step)) | to_float16(scaled(x >> 16, low, step)) << 16;
  }
}

BIOPSY_VECTORISED void fill_bfloat16(Block& out, uint64_t key, float low, float width) {
  const float step = width * 0x1p-16F;
  for (uint32_t i = 0; i < kWords; ++i) {
    const uint32_t x = noise(key, i);
    out[i] = std::bit_cast<uint32_t>(scaled(x & 0xffff, low, step)) >> 16 |
             (std::bit_cast<uint32_t>(scaled(x >> 16, low, step)) & 0xffff0000);
  }
}

/// Integers of 2, 4 or 8 bits, in [low, low + count). Every other lane of a word is scaled at once, which leaves
/// each of them room for its product.
BIOPSY_VECTORISED void fill_narrow_integers(Block& out, uint64_t key, int width, int32_t low, uint32_t count) {
  const uint32_t lane = (1U << width) - 1;
  const uint32_t ones = UINT32_MAX / ((1U << 2 * width) - 1);
  const uint32_t lanes = ones * lane;
  const uint32_t lows = ones * (static_cast<uint32_t>(low) & lane);
  for (uint32_t i = 0; i < kWords; ++i) {
    const uint32_t x = noise(key, i);
    const uint32_t even = (((x & lanes) * count >> width & lanes) + lows) & lanes;
    const uint32_t odd = (((x >> width & lanes) * count >> width & lanes) + lows) & lanes;
    out[i] = even | odd << width;
  }
}

class Uniform final : public ByteSource {
 public:
  Uniform(DType dtype, Interval range, uint64_t seed) : dtype_(dtype), range_(range), seed_(seed) {}

  void read(uint64_t offset, std::span<char> out) const override {
    alignas(64) Block block;
    const uint64_t block_size = bit_width(dtype_) == 6 ? kBlockSize / 3 * 3 : kBlockSize;  // Of whole elements.
    while (!out.empty()) {
      const uint64_t skipped = offset % block_size;
      const uint64_t taken = std::min<uint64_t>(out.size(), block_size - skipped);
      fill(block, combine(seed_, offset / block_size), skipped + taken);
      std::memcpy(out.data(), reinterpret_cast<const char*>(block.data()) + skipped, taken);
      out = out.subspan(taken);
      offset += taken;
    }
  }

  uint64_t fingerprint(uint64_t offset, uint64_t size) const override {
    const uint64_t range = combine(std::bit_cast<uint64_t>(range_.low), std::bit_cast<uint64_t>(range_.high));
    return combine(combine(combine(seed_, range), offset), size);
  }

 private:
  /// Fills at least the first `size` bytes.
  void fill(Block& block, uint64_t key, uint64_t size) const {
    const double span = range_.high - range_.low;
    const int width = bit_width(dtype_);
    if (span <= range_of(DType::kFloat32).high) {
      const auto low = static_cast<float>(range_.low);
      if (dtype_ == DType::kFloat32) return fill_float32(block, key, low, static_cast<float>(span));
      if (dtype_ == DType::kFloat16) return fill_float16(block, key, low, static_cast<float>(span));
      if (dtype_ == DType::kBfloat16) return fill_bfloat16(block, key, low, static_cast<float>(span));
    }
    if (!is_float(dtype_) && width <= 8) {
      return fill_narrow_integers(block, key, width, static_cast<int32_t>(range_.low), static_cast<uint32_t>(span) + 1);
    }
    Random random(key);
    std::vector<double> numbers((size * 8 + width - 1) / width);
    for (double& number : numbers) {
      number = is_float(dtype_) ? random.uniform(range_.low, range_.high)
                                : std::floor(random.uniform(range_.low, range_.high + 1));
    }
    const Bytes made = Tensor::of_numbers(dtype_, {std::ssize(numbers)}, numbers).bytes;
    made.read(0, {reinterpret_cast<char*>(block.data()), made.size()});
  }

  DType dtype_;
  Interval range_;
  uint64_t seed_;
};

}  // namespace

Tensor random_tensor(DType dtype, Shape shape, Interval range, uint64_t seed) {
  const Interval limit = range_of(dtype);
  if (!is_float(dtype)) range = {std::ceil(range.low), std::floor(range.high)};
  range.low = std::clamp(range.low, limit.low, limit.high);
  range.high = std::clamp(range.high, range.low, limit.high);
  const uint64_t size = storage_size(dtype, element_count(shape));
  return {.dtype = dtype,
          .shape = std::move(shape),
          .bytes = Bytes(std::make_shared<Uniform>(part_type(dtype), range, seed), size)};
}

Tensor starting_with(Tensor tensor, std::vector<double> numbers) {
  numbers.resize(std::min<size_t>(numbers.size(), tensor.number_count()));
  if (numbers.empty()) return tensor;
  const Bytes head = Tensor::of_numbers(tensor.dtype, {}, numbers).bytes;
  tensor.bytes = Bytes::concat({head, tensor.bytes.slice(head.size(), tensor.bytes.size() - head.size())});
  return tensor;
}

}  // namespace biopsy
