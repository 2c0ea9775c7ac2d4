#pragma once

#include "base/file.h"
#include "base/janitor.h"
#include "biopsy/common.h"

namespace biopsy {

/// A new folder, readable by its owner only, that is removed with the object, or if this process is killed.
class ScratchFolder {
 public:
  ScratchFolder() : ScratchFolder(std::filesystem::temp_directory_path()) {}
  explicit ScratchFolder(const Path& parent);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();
  const Path& path() const { return path_; }

 private:
  Path path_;
  Janitor janitor_;
};

/// Whether `path` is a scratch folder or lies in one.
bool is_in_scratch(const Path& path);

}  // namespace biopsy
