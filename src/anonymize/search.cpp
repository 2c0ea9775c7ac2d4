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
/// The rest of a block leaves room for its several starts.
constexpr size_t kHashed = ByteSearch::kBlockSize - kWord;
constexpr size_t kLongStride = 4;
constexpr size_t kHintStride = 4;
constexpr size_t kHint = ByteSearch::kShortestNeedle - kHintStride + 1;
constexpr uint64_t kMultiplier = 0xff51afd7ed558ccd;

uint64_t word_at(const char* data) {
  uint64_t word = 0;
  std::memcpy(&word, data, kWord);
  return word;
}

uint64_t hint_at(const char* data) {
  uint32_t start = 0;
  std::memcpy(&start, data, sizeof start);
  return uint64_t{start} << 8 | static_cast<uint8_t>(data[kHint - 1]);
}

/// Folds the high bits down, which a product alone would lose.
uint64_t term_at(const char* data) {
  const uint64_t word = word_at(data);
  return word ^ word >> 29;
}

/// A polynomial in the block's 8-byte words, for each of some starts that are `kStep` bytes apart. It rolls on by a
/// word in one step, so one hash per alignment covers every offset, and they do not wait for each other.
template <size_t kStarts, size_t kStep>
std::array<uint64_t, kStarts> block_hashes(const char* block) {
  std::array<uint64_t, kStarts> hashes{};
  for (size_t at = 0; at < kHashed; at += kWord) {
#pragma GCC unroll 8
    for (size_t i = 0; i < kStarts; ++i) hashes[i] = hashes[i] * kMultiplier + term_at(block + at + i * kStep);
  }
  return hashes;
}

constexpr uint64_t kOldestTermFactor = [] {
  uint64_t factor = 1;
  for (size_t at = 0; at < kHashed; at += kWord) factor *= kMultiplier;
  return factor;
}();

bool is_repetitive(std::string_view block) {
  constexpr size_t kChunk = 32;
  std::array<const char*, 16> distinct{};  // As many as make enough variety.
  size_t count = 0;
  for (size_t at = 0; at < block.size() && count < distinct.size(); at += kChunk) {
    const auto is_same = [&](const char* chunk) { return std::memcmp(chunk, &block[at], kChunk) == 0; };
    if (std::none_of(distinct.begin(), distinct.begin() + count, is_same)) distinct[count++] = &block[at];
  }
  return count < distinct.size();
}

std::vector<uint64_t> telling_hashes(const Bytes& data, size_t stride) {
  std::vector<uint64_t> hashes;
  data.for_each_block([&](std::string_view part) {
    for (; part.size() >= ByteSearch::kBlockSize; part.remove_prefix(ByteSearch::kBlockSize)) {
      if (is_repetitive(part.substr(0, ByteSearch::kBlockSize))) continue;
      if (stride == kLongStride) {
        hashes.append_range(block_hashes<kLongStride, 1>(&part.front()));
      } else {
        hashes.append_range(block_hashes<1, 1>(&part.front()));
      }
    }
  });
  return hashes;
}

size_t task_count(const Bytes& data) { return (data.size() + kSharePerTask - 1) / kSharePerTask; }

}  // namespace

ByteSearch::ByteSearch(uint64_t data_bytes, uint64_t haystack_bytes) {
  constexpr uint64_t kMostData = 3ULL << 30;  // Its index takes 150 MB.
  if (haystack_bytes >= data_bytes / 4 && data_bytes <= kMostData) stride_ = kLongStride;
  blocks_.reserve(std::min(data_bytes, kMostData) / kBlockSize * stride_);
}

void ByteSearch::add_needle(std::string_view needle, size_t id) {
  needle = needle.substr(0, kLongestNeedle);
  const size_t place = anchors_.add(word_at(&needle.front()), lengths_.size());
  std::vector<size_t>& lengths = place < lengths_.size() ? lengths_[place] : lengths_.emplace_back();
  if (!std::ranges::contains(lengths, needle.size())) lengths.push_back(needle.size());
  needles_.emplace(needle, id);
  for (size_t at = 0; at < kHintStride; ++at) hints_.add(hint_at(&needle[at]), 0);
}

void ByteSearch::add_blocks(const Bytes& data, size_t id) {
  if (data.size() < kBlockSize) return;
  std::vector<std::vector<uint64_t>> shares(task_count(data));
  parallel_for(shares.size(), data.source()->seekable() ? 0 : 1, [&](size_t task) {
    const uint64_t start = task * kSharePerTask;
    shares[task] = telling_hashes(data.slice(start, std::min(kSharePerTask, data.size() - start)), stride_);
  });
  for (const std::vector<uint64_t>& hashes : shares) blocks_.add_all(hashes, id);
}

void ByteSearch::find_needles_at(std::string_view data, size_t at, uint64_t base, Found& found) const {
  const auto place = anchors_.find(word_at(&data[at]));
  if (!place) return;
  for (const size_t length : lengths_[*place]) {
    const auto needle = needles_.find(std::string(data.substr(at, length)));
    if (needle != needles_.end()) found.emplace(needle->second, Match{needle->second, base + at, false});
  }
}

void ByteSearch::find_needles(std::string_view data, size_t positions, uint64_t base, Found& found) const {
  if (data.size() < kWord) return;
  const KeyIndex::Filter filter = hints_.filter();
  const size_t end = std::min(positions, data.size() - kWord + 1);
  for (size_t hint = 0; hint < end + kHintStride - 1; hint += kHintStride) {
    if (!filter.may_hold(hint_at(&data[hint]))) [[likely]]
      continue;
    for (size_t at = hint - std::min(hint, kHintStride - 1); at <= hint && at < end; ++at)
      find_needles_at(data, at, base, found);
  }
}

template <size_t kStride>
void ByteSearch::find_blocks(std::string_view data, size_t positions, uint64_t base, Found& found) const {
  constexpr size_t kLanes = kWord / kStride;
  if (blocks_.empty() || data.size() < kHashed + kWord - kStride) return;
  const KeyIndex::Filter filter = blocks_.filter();
  const auto look_up = [&](uint64_t hash, size_t at) {
    if (!filter.may_hold(hash)) [[likely]]
      return;
    if (const auto id = blocks_.find(hash)) found.try_emplace(*id, *id, base + at, true);
  };
  const size_t end = std::min(positions, data.size() - kHashed + 1);
  std::array<uint64_t, kLanes> hashes = block_hashes<kLanes, kStride>(&data.front());
  for (size_t lane = 0; lane < kLanes; ++lane) look_up(hashes[lane], lane * kStride);
  // The filter of a large model is past the nearer caches, so its words are asked for well before they are read.
  constexpr size_t kBatch = 256;
  std::array<uint64_t, kBatch> batch{};
  for (size_t first = kWord; first < end; first += kBatch * kStride) {
    const size_t count = std::min(kBatch, (end - first + kStride - 1) / kStride);
    for (size_t i = 0; i < count; ++i) {
      const size_t at = first + i * kStride;
      uint64_t& hash = hashes[i % kLanes];
      hash = hash * kMultiplier + term_at(&data[at + kHashed - kWord]) - kOldestTermFactor * term_at(&data[at - kWord]);
      batch[i] = hash;
      filter.prefetch(hash);
    }
    for (size_t i = 0; i < count; ++i) look_up(batch[i], first + i * kStride);
  }
}

std::vector<ByteSearch::Match> ByteSearch::find(const Bytes& haystack) const {
  Found all;
  std::mutex mutex;
  const auto search = [&](std::string_view data, size_t positions, uint64_t base) {
    Found found;
    find_needles(data, positions, base, found);
    if (stride_ == kLongStride) {
      find_blocks<kLongStride>(data, positions, base, found);
    } else {
      find_blocks<1>(data, positions, base, found);
    }
    const std::scoped_lock lock(mutex);
    for (const auto& [id, match] : found) {
      Match& first = all.emplace(id, match).first->second;
      if (match.offset < first.offset) first = match;
    }
  };
  if (haystack.empty() || haystack.source()->seekable()) {
    parallel_for(task_count(haystack), 0, [&](size_t task) {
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
