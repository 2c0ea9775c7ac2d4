#pragma once

#include <cstdint>
#include <string_view>

namespace biopsy {

/// SplitMix64's finaliser: every input bit affects every output bit.
constexpr uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

/// Extends a hash, or derives an independent seed from a seed and a stable id.
constexpr uint64_t combine(uint64_t seed, uint64_t value) { return mix(mix(seed + 0x9e3779b97f4a7c15) ^ value); }

uint64_t hash_text(std::string_view text, uint64_t seed = 0);

/// Seeded numbers that are the same on every platform, which those of <random> are not.
class Random {
 public:
  explicit Random(uint64_t seed) : seed_(seed) {}
  uint64_t next() { return combine(seed_, counter_++); }
  /// In [0, bound); 0 for a bound of 0.
  uint64_t below(uint64_t bound) { return bound == 0 ? 0 : next() % bound; }
  /// In [low, high).
  double uniform(double low, double high) { return low + (high - low) * static_cast<double>(next() >> 11) * 0x1p-53; }

 private:
  uint64_t seed_;
  uint64_t counter_ = 0;
};

}  // namespace biopsy
