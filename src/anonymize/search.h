// Finds many known byte strings in a stream at once, at any offset.
#pragma once

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "anonymize/key_index.h"
#include "base/bytes.h"

namespace biopsy {

class ByteSearch {
 public:
  static constexpr size_t kShortestNeedle = 8;
  /// Any copied run of twice this size holds one whole block.
  static constexpr size_t kBlockSize = 2048;

  ByteSearch() = default;
  /// Where the haystacks are large too, a larger index saves time.
  ByteSearch(uint64_t data_bytes, uint64_t haystack_bytes);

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
  using Found = std::unordered_map<size_t, Match>;

  void find_needles_at(std::string_view data, size_t at, uint64_t base, Found& found) const;
  void find_needles(std::string_view data, size_t positions, uint64_t base, Found& found) const;
  template <size_t kStride>
  void find_blocks(std::string_view data, size_t positions, uint64_t base, Found& found) const;

  /// Each block is entered with this many starts, a byte apart, so a haystack is asked at only every so many bytes.
  size_t stride_ = 1;
  KeyIndex hints_;    // Five bytes from each of a needle's first four places, so that every fourth byte is enough.
  KeyIndex anchors_;  // By the first eight bytes of needles; gives their place in `lengths_`.
  std::vector<std::vector<size_t>> lengths_;
  std::unordered_map<std::string, size_t> needles_;
  KeyIndex blocks_;  // By rolling hash; gives the id.
};

}  // namespace biopsy
