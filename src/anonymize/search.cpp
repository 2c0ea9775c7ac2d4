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
  std::array<const char*, 16> distinct{};  // As many as make enough variety.
  size_t count = 0;
  for (size_t at = 0; at < block.size() && count < distinct.size(); at += kChunk) {
    const auto is_same = [&](const char* chunk) { return std::memcmp(chunk, &block[at], kChunk) == 0; };
    if (std::none_of(distinct.begin(), distinct.begin() + count, is_same)) distinct[count++] = &block[at];
  }
  return count < distinct.size();
}

std::vector<uint64_t> telling_hashes(const Bytes& data) {
  std::vector<uint64_t> hashes;
  data.for_each_block([&](std::string_view part) {
    for (; part.size() >= ByteSearch::kBlockSize; part.remove_prefix(ByteSearch::kBlockSize)) {
      if (!is_repetitive(part.substr(0, ByteSearch::kBlockSize))) hashes.push_back(block_hash(&part.front()));
    }
  });
  return hashes;
}

size_t task_count(const Bytes& data) { return (data.size() + kSharePerTask - 1) / kSharePerTask; }

}  // namespace

void ByteSearch::add_needle(std::string_view needle, size_t id) {
  needle = needle.substr(0, kLongestNeedle);
  const size_t place = anchors_.add(word_at(&needle.front()), lengths_.size());
  std::vector<size_t>& lengths = place < lengths_.size() ? lengths_[place] : lengths_.emplace_back();
  if (!std::ranges::contains(lengths, needle.size())) lengths.push_back(needle.size());
  needles_.emplace(needle, id);
}

void ByteSearch::add_blocks(const Bytes& data, size_t id) {
  if (data.size() < kBlockSize) return;
  std::vector<std::vector<uint64_t>> shares(task_count(data));
  parallel_for(shares.size(), data.source()->seekable() ? 0 : 1, [&](size_t task) {
    const uint64_t start = task * kSharePerTask;
    shares[task] = telling_hashes(data.slice(start, std::min(kSharePerTask, data.size() - start)));
  });
  for (const std::vector<uint64_t>& hashes : shares) {
    for (const uint64_t hash : hashes) blocks_.add(hash, id);
  }
}

void ByteSearch::find_needles(std::string_view data, size_t positions, uint64_t base, Found& found) const {
  if (data.size() < kWord) return;
  const KeyIndex::Filter filter = anchors_.filter();
  for (size_t at = 0, end = std::min(positions, data.size() - kWord + 1); at < end; ++at) {
    const uint64_t anchor = word_at(&data[at]);
    if (!filter.may_hold(anchor)) [[likely]]
      continue;
    const auto place = anchors_.find(anchor);
    if (!place) continue;
    for (const size_t length : lengths_[*place]) {
      const auto needle = needles_.find(std::string(data.substr(at, length)));
      if (needle != needles_.end()) found.emplace(needle->second, Match{needle->second, base + at, false});
    }
  }
}

void ByteSearch::find_blocks(std::string_view data, size_t positions, uint64_t base, Found& found) const {
  if (blocks_.empty() || data.size() < kBlockSize) return;
  const KeyIndex::Filter filter = blocks_.filter();
  const auto look_up = [&](uint64_t hash, size_t at) {
    if (!filter.may_hold(hash)) [[likely]]
      return;
    if (const auto id = blocks_.find(hash)) found.try_emplace(*id, *id, base + at, true);
  };
  const size_t end = std::min(positions, data.size() - kBlockSize + 1);
  std::array<uint64_t, kWord> hashes{};
  for (size_t at = 0; at < std::min(kWord, end); ++at) look_up(hashes[at] = block_hash(&data[at]), at);
  for (size_t at = kWord; at < end; ++at) {
    uint64_t& hash = hashes[at % kWord];
    hash =
        hash * kMultiplier + term_at(&data[at + kBlockSize - kWord]) - kOldestTermFactor * term_at(&data[at - kWord]);
    look_up(hash, at);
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
