#include "anonymize/search.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "base/hash.h"
#include "base/parallel.h"

namespace biopsy {
namespace {

constexpr size_t kLongestNeedle = 256;
constexpr uint64_t kSharePerTask = 1 << 20;
constexpr size_t kWord = sizeof(uint64_t);
constexpr uint64_t kMultiplier = 0xff51afd7ed558ccd;

uint64_t word_at(const char* data) {
  uint64_t word = 0;
  std::memcpy(&word, data, kWord);
  return word;
}

/// Folds the high bits down, which a product alone would lose.
uint64_t term_at(const char* data) {
  const uint64_t word = word_at(data);
  return word ^ word >> 29;
}

/// A polynomial in the block's 8-byte words. It rolls on by a word in one step, so eight such hashes, one per
/// alignment, cover every offset and do not wait for each other.
uint64_t block_hash(const char* block) {
  uint64_t hash = 0;
  for (size_t at = 0; at < ByteSearch::kBlockSize; at += kWord) hash = hash * kMultiplier + term_at(block + at);
  return hash;
}

constexpr uint64_t kOldestTermFactor = [] {
  uint64_t factor = 1;
  for (size_t at = 0; at < ByteSearch::kBlockSize; at += kWord) factor *= kMultiplier;
  return factor;
}();

bool is_repetitive(std::string_view block) {
  constexpr size_t kChunk = 32;
  constexpr size_t kEnoughVariety = 16;
  std::vector<std::string_view> distinct;
  for (size_t at = 0; at < block.size() && distinct.size() < kEnoughVariety; at += kChunk) {
    if (!std::ranges::contains(distinct, block.substr(at, kChunk))) distinct.push_back(block.substr(at, kChunk));
  }
  return distinct.size() < kEnoughVariety;
}

}  // namespace

ByteSearch::ByteSearch() : anchor_filter_(18), block_filter_(23), second_block_filter_(26) {}

void ByteSearch::add_needle(std::string_view needle, size_t id) {
  needle = needle.substr(0, kLongestNeedle);
  const uint64_t anchor = word_at(&needle.front());
  anchor_filter_.add(anchor);
  if (!std::ranges::contains(lengths_[anchor], needle.size())) lengths_[anchor].push_back(needle.size());
  needles_.emplace(needle, id);
}

void ByteSearch::add_blocks(const Bytes& data, size_t id) {
  if (data.size() < kBlockSize) return;
  data.for_each_block([&](std::string_view part) {
    for (; part.size() >= kBlockSize; part.remove_prefix(kBlockSize)) {
      if (is_repetitive(part.substr(0, kBlockSize))) continue;
      const uint64_t hash = block_hash(&part.front());
      block_filter_.add(hash);
      second_block_filter_.add(mix(hash));
      blocks_.emplace(hash, id);
    }
  });
}

void ByteSearch::find_needles(std::string_view data, size_t positions, uint64_t base, Found& found) const {
  if (data.size() < kWord) return;
  for (size_t at = 0, end = std::min(positions, data.size() - kWord + 1); at < end; ++at) {
    const uint64_t anchor = word_at(&data[at]);
    if (!anchor_filter_.may_hold(anchor)) [[likely]]
      continue;
    const auto lengths = lengths_.find(anchor);
    if (lengths == lengths_.end()) continue;
    for (const size_t length : lengths->second) {
      const auto needle = needles_.find(std::string(data.substr(at, length)));
      if (needle != needles_.end()) found.emplace(needle->second, Match{needle->second, base + at, false});
    }
  }
}

void ByteSearch::find_blocks(std::string_view data, size_t positions, uint64_t base, Found& found) const {
  if (blocks_.empty() || data.size() < kBlockSize) return;
  const size_t end = std::min(positions, data.size() - kBlockSize + 1);
  std::array<uint64_t, kWord> hashes{};
  for (size_t at = 0; at < end; ++at) {
    uint64_t& hash = hashes[at % kWord];
    hash = at < kWord ? block_hash(&data[at])
                      : hash * kMultiplier + term_at(&data[at + kBlockSize - kWord]) -
                            kOldestTermFactor * term_at(&data[at - kWord]);
    if (!block_filter_.may_hold(hash) || !second_block_filter_.may_hold(mix(hash))) [[likely]]
      continue;
    if (const auto block = blocks_.find(hash); block != blocks_.end()) {
      found.emplace(block->second, Match{block->second, base + at, true});
    }
  }
}

std::vector<ByteSearch::Match> ByteSearch::find(const Bytes& haystack) const {
  Found all;
  std::mutex mutex;
  const auto search = [&](std::string_view data, size_t positions, uint64_t base) {
    Found found;
    find_needles(data, positions, base, found);
    find_blocks(data, positions, base, found);
    const std::scoped_lock lock(mutex);
    for (const auto& [id, match] : found) {
      Match& first = all.emplace(id, match).first->second;
      if (match.offset < first.offset) first = match;
    }
  };
  if (haystack.empty() || haystack.source()->seekable()) {
    parallel_for((haystack.size() + kSharePerTask - 1) / kSharePerTask, 0, [&](size_t task) {
      const uint64_t base = task * kSharePerTask;
      search(haystack.slice(base, haystack.size() - base).head(kSharePerTask + kBlockSize), kSharePerTask, base);
    });
  } else {
    std::string window;
    uint64_t base = 0;
    haystack.for_each_block([&](std::string_view block) {
      window += block;
      search(window, window.size(), base);
      const size_t passed = window.size() - std::min(window.size(), kBlockSize);
      window.erase(0, passed);
      base += passed;
    });
  }
  std::vector<Match> matches;
  matches.reserve(all.size());
  for (const auto& [id, match] : all) matches.push_back(match);
  std::ranges::sort(matches, {}, [](const Match& match) { return std::pair(match.offset, match.id); });
  return matches;
}

}  // namespace biopsy
