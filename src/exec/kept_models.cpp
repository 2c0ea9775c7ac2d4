#include "exec/kept_models.h"

#include <algorithm>

#include "base/hash.h"
#include "graph/fingerprint.h"

namespace biopsy {

std::pair<Path, std::shared_ptr<const ScratchFolder>> KeptModels::file_of(const Case& subject, Layout layout) {
  constexpr size_t kMostModels = 64;
  constexpr uint64_t kMostBytes = 512 << 20;
  const uint64_t key =
      hash_text(subject.file.native(), combine(exact_fingerprint(subject.graph), std::to_underlying(layout)));
  std::unique_lock lock(mutex_);
  if (const auto found = std::ranges::find(entries_, key, &Entry::key); found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
    return {found->model, found->folder};
  }
  lock.unlock();
  const auto folder = std::make_shared<const ScratchFolder>(scratch_parent_);
  const Path model = write_model_of(subject, folder->path(), layout);
  const uint64_t bytes = model == subject.file ? 0 : subject.graph.constant_bytes();
  lock.lock();
  entries_.push_front({key, bytes, model, folder});
  bytes_ += bytes;
  for (; entries_.size() > kMostModels || bytes_ > kMostBytes; entries_.pop_back()) bytes_ -= entries_.back().bytes;
  return {model, folder};
}

}  // namespace biopsy
