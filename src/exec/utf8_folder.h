#pragma once

#include "base/file.h"

namespace biopsy {

/// Most runtimes' Python interfaces refuse a path that is not UTF-8. While this lives, a folder with such a path has
/// another, under /proc. Any other folder keeps its own.
class Utf8Folder {
 public:
  /// Of the folder that holds `file`.
  explicit Utf8Folder(const Path& file);

  const Path& file() const { return file_; }
  /// Puts the real path back into what a runtime has said.
  void restore(std::string& text) const;

 private:
  Path real_folder_;
  Descriptor opened_;
  Path file_;
};

}  // namespace biopsy
