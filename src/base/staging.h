// Output that appears whole or not at all, and scratch space that cleans up after itself.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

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

/// Moves a file or folder into place in one step. What `to` held may be left at `from`.
void replace_path(const Path& from, const Path& to);

/// `path` without trailing slashes, so that it has a file name.
Path without_trailing_slash(const Path& path);

/// Throws unless `target` may be written: it must hold none of `inputs`, and be new or empty unless `force`.
void check_output(const Path& target, bool force, const std::vector<Path>& inputs);

/// The same for several, no two of which may be the same. Empty paths are passed over.
void check_outputs(std::vector<Path> targets, bool force, const std::vector<Path>& inputs);

/// Keeps other runs from an output while the object lives. It is no file, and ends with the process.
class OutputLock {
 public:
  /// Creates the folders above `target`. Throws if another run holds it.
  explicit OutputLock(const Path& target);
  const Path& target() const { return target_; }

 private:
  Path target_;
  Descriptor folder_;
};

/// Collects files and folders beside their target, and moves them into place together.
class StagedOutput {
 public:
  /// Checks and locks `target` at once, before any work is spent on it.
  StagedOutput(const Path& target, bool force, std::vector<Path> inputs);
  /// For a run that has held its output since it began.
  StagedOutput(const OutputLock& held, bool force, std::vector<Path> inputs);

  /// Where to write the target, as a file or a folder. Companion files go beside it.
  Path path() const { return staging_.path() / target_.filename(); }
  /// Throws if anything that has been written could not be moved into place.
  void check() const;
  /// For a file.
  void commit();
  /// For a file that cannot be made again, such as a name map: a different older NAME.json becomes NAME.N.json.
  void commit_keeping_older();
  /// For a folder. `accounted` are the files, relative to it, that an earlier run says it wrote there. Anything else
  /// that it holds is moved to a new folder beside it, and the result is a warning that says so.
  [[nodiscard]] std::optional<std::string> commit_folder(const std::set<Path>& accounted);

 private:
  std::vector<Path> staged_names() const;

  Path target_;
  bool force_;
  std::vector<Path> inputs_;
  std::optional<OutputLock> lock_;
  ScratchFolder staging_;
};

}  // namespace biopsy
