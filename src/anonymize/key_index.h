#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/hash.h"

namespace biopsy {

/// A map from 64-bit keys to small numbers, for a search that asks about every byte of a file and nearly always in
/// vain. A Bloom filter turns those questions down with one read, and seldom enough errs for the branch to be
/// predicted.
class KeyIndex {
 public:
  KeyIndex() { rebuild(kLeastSlots); }

  /// A key that is there keeps its value, which is returned.
  uint32_t add(uint64_t key, uint32_t value);
  void add_all(std::span<const uint64_t> keys, uint32_t value);
  /// Makes room for so many keys at once, which takes half the work of growing.
  void reserve(size_t count);
  std::optional<uint32_t> find(uint64_t key) const;
  bool empty() const { return count_ == 0; }

  /// A view for inner loops, which the compiler can keep in registers.
  struct Filter {
    const uint64_t* words;
    int shift;

    void prefetch(uint64_t key) const { __builtin_prefetch(&words[spread(key) >> shift]); }
    bool may_hold(uint64_t key) const {
      const uint64_t hash = spread(key);
      return (bits_for(hash) & ~words[hash >> shift]) == 0;
    }
  };
  Filter filter() const { return {filter_.data(), filter_shift_}; }

 private:
  static constexpr size_t kLeastSlots = 1 << 12;
  static constexpr uint32_t kFree = UINT32_MAX;

  static uint64_t spread(uint64_t key) { return key * 0x9e3779b97f4a7c15; }
  /// Four random bits each. Reading a pattern is faster than shifting its bits into place.
  static constexpr auto kPatterns = [] {
    std::array<uint64_t, 2048> patterns{};
    uint64_t draws = 0;
    for (uint64_t& pattern : patterns) {
      while (std::popcount(pattern) < 4) pattern |= uint64_t{1} << mix(++draws) % 64;
    }
    return patterns;
  }();
  /// From just below the bits that choose the word. The lowest bits of a product say little about its factors.
  static uint64_t bits_for(uint64_t hash) { return kPatterns[(hash >> 30) % kPatterns.size()]; }

  /// Where the key is, or else where it would go.
  size_t slot_of(uint64_t key) const;
  void rebuild(size_t slots);

  std::vector<uint64_t> keys_;
  std::vector<uint32_t> values_;
  size_t count_ = 0;
  std::vector<uint64_t> filter_;
  int filter_shift_ = 0;
};

}  // namespace biopsy
