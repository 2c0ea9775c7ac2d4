#pragma once

#include <list>
#include <mutex>

#include "exec/case.h"

namespace biopsy {

/// The files of the models that were run last. A worker knows a model that it has kept loaded by its path, so one graph
/// has to stay at one path. Threads may share it.
class KeptModels {
 public:
  explicit KeptModels(Path scratch_parent) : scratch_parent_(std::move(scratch_parent)) {}

  /// The file lasts as long as its folder is held.
  std::pair<Path, std::shared_ptr<const ScratchFolder>> file_of(const Case& subject, Layout layout);

 private:
  struct Entry {
    uint64_t key = 0;
    uint64_t bytes = 0;
    Path model;
    std::shared_ptr<const ScratchFolder> folder;
  };

  Path scratch_parent_;
  std::mutex mutex_;
  std::list<Entry> entries_;  // The one used last is first.
  uint64_t bytes_ = 0;
};

}  // namespace biopsy
