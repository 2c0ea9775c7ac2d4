// Finds many known byte strings in a stream at once, at any offset.
#pragma once

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/bytes.h"

namespace biopsy {

class ByteSearch {
 public:
  static constexpr size_t kShortestNeedle = 8;
  /// Any copied run of twice this size holds one whole block.
  static constexpr size_t kBlockSize = 2048;

  ByteSearch();

  /// A needle of at least `kShortestNeedle` bytes. Only its start is looked for if it is very long.
  void add_needle(std::string_view needle, size_t id);
  /// Each block of the data that is not mere repetition.
  void add_blocks(const Bytes& data, size_t id);

  struct Match {
    size_t id;
    uint64_t offset;
    bool is_block;
  };
  /// The first match of each id, in order of offset. Uses all cores.
  std::vector<Match> find(const Bytes& haystack) const;

 private:
  /// Answers "certainly not" for nearly every position, from a table that stays in the cache.
  class Filter {
   public:
    explicit Filter(int bits) : shift_(64 - bits), words_(size_t{1} << (bits - 6)) {}
    void add(uint64_t key) { words_[slot(key) >> 6] |= uint64_t{1} << (slot(key) & 63); }
    bool may_hold(uint64_t key) const { return (words_[slot(key) >> 6] >> (slot(key) & 63) & 1) != 0; }

   private:
    uint64_t slot(uint64_t key) const { return key * 0x9e3779b97f4a7c15 >> shift_; }
    int shift_;
    std::vector<uint64_t> words_;
  };
  using Found = std::unordered_map<size_t, Match>;

  void find_needles(std::string_view data, size_t positions, uint64_t base, Found& found) const;
  void find_blocks(std::string_view data, size_t positions, uint64_t base, Found& found) const;

  Filter anchor_filter_;
  std::unordered_map<uint64_t, std::vector<size_t>> lengths_;  // Of the needles, by their first eight bytes.
  std::unordered_map<std::string, size_t> needles_;
  Filter block_filter_;
  Filter second_block_filter_;
  std::unordered_map<uint64_t, size_t> blocks_;  // By rolling hash.
};

}  // namespace biopsy
