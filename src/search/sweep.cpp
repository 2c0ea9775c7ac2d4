#include <algorithm>

#include "search/search.h"

namespace biopsy {
namespace {

/// Positions `start` up to `end` of the items.
struct Chunk {
  size_t start = 0;
  size_t end = 0;
};

/// Chunks that cover the positions before `end`, the last first.
std::vector<Chunk> chunks_before(size_t end, size_t size) {
  std::vector<Chunk> chunks;
  while (end > 0) {
    const size_t start = end - std::min(end, size);
    chunks.push_back({start, end});
    end = start;
  }
  return chunks;
}

std::vector<Key> without(std::vector<Key> items, const Chunk& chunk) {
  items.erase(items.begin() + static_cast<ptrdiff_t>(chunk.start), items.begin() + static_cast<ptrdiff_t>(chunk.end));
  return items;
}

void sweep_once(Search& search, std::vector<Key>& items, size_t chunk_size, const Removal& remove) {
  size_t end = items.size();
  while (end > 0) {
    const std::vector<Chunk> chunks = chunks_before(end, chunk_size);
    const auto accepted = search.first_accepted(chunks.size(), [&](size_t i) {
      const std::span<const Key> removed = std::span(items).subspan(chunks[i].start, chunks[i].end - chunks[i].start);
      return remove(removed, without(items, chunks[i]));
    });
    if (!accepted) return;
    items = without(std::move(items), chunks[*accepted]);
    end = chunks[*accepted].start;
  }
}

}  // namespace

std::vector<Key> sweep(Search& search, std::vector<Key> items, const Removal& remove, size_t most_kept) {
  size_t chunk_size = items.size();
  while (!items.empty()) {
    chunk_size = (std::min(chunk_size, items.size()) + 1) / 2;
    sweep_once(search, items, chunk_size, remove);
    const size_t chunks_kept = items.size() / chunk_size;  // Each holds an item that has to stay.
    if (chunk_size == 1 || chunks_kept > most_kept) break;
  }
  return items;
}

}  // namespace biopsy
