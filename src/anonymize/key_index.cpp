#include "anonymize/key_index.h"

#include <bit>
#include <utility>

namespace biopsy {

size_t KeyIndex::slot_of(uint64_t key) const {
  const size_t mask = keys_.size() - 1;
  size_t slot = mix(key) & mask;
  while (values_[slot] != kFree && keys_[slot] != key) slot = (slot + 1) & mask;
  return slot;
}

uint32_t KeyIndex::add(uint64_t key, uint32_t value) {
  if (4 * count_ >= 3 * keys_.size()) rebuild(2 * keys_.size());
  const size_t slot = slot_of(key);
  if (values_[slot] != kFree) return values_[slot];
  ++count_;
  keys_[slot] = key;
  filter_[spread(key) >> filter_shift_] |= bits_for(spread(key));
  return values_[slot] = value;
}

void KeyIndex::add_all(std::span<const uint64_t> keys, uint32_t value) {
  constexpr size_t kAhead = 16;  // Each key touches three places that no cache holds.
  for (size_t i = 0; i < keys.size(); ++i) {
    if (i + kAhead < keys.size()) {
      const size_t slot = mix(keys[i + kAhead]) & (keys_.size() - 1);
      __builtin_prefetch(&keys_[slot]);
      __builtin_prefetch(&values_[slot]);
      filter().prefetch(keys[i + kAhead]);
    }
    add(keys[i], value);
  }
}

void KeyIndex::reserve(size_t count) {
  const size_t slots = std::bit_ceil(count + count / 3 + 1);
  if (slots > keys_.size()) rebuild(slots);
}

std::optional<uint32_t> KeyIndex::find(uint64_t key) const {
  const uint32_t value = values_[slot_of(key)];
  return value != kFree ? std::optional(value) : std::nullopt;
}

void KeyIndex::rebuild(size_t slots) {
  // At most three keys to a word, which lets through about one stranger in 200.
  constexpr size_t kSlotsPerWord = 4;
  filter_.assign(slots / kSlotsPerWord, 0);
  filter_shift_ = 64 - std::countr_zero(filter_.size());
  const std::vector<uint64_t> keys = std::exchange(keys_, std::vector<uint64_t>(slots));
  const std::vector<uint32_t> values = std::exchange(values_, std::vector<uint32_t>(slots, kFree));
  count_ = 0;
  for (size_t slot = 0; slot < keys.size(); ++slot) {
    if (values[slot] != kFree) add(keys[slot], values[slot]);
  }
}

}  // namespace biopsy
