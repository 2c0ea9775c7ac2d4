// Output that appears whole or not at all.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/output_checks.h"
#include "base/replace.h"
#include "base/scratch.h"

namespace biopsy {

/// `path` without trailing slashes, so that it has a file name.
Path without_trailing_slash(const Path& path);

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
  /// It decides what becomes of an older file at the target.
  enum class Role : uint8_t {
    kNamed,      ///< The user gave its path, so --force deletes whatever file is there.
    kCompanion,  ///< Its path is derived, so only biopsy's own file is deleted.
    kNameMap     ///< It cannot be made again, so any that differs is kept.
  };

  /// Checks and locks `target` at once, before any work is spent on it.
  StagedOutput(const Path& target, bool force, std::vector<Path> inputs, Role role = Role::kNamed);
  /// For a run that has held its output since it began.
  StagedOutput(const OutputLock& held, bool force, std::vector<Path> inputs);

  /// Where to write the target, as a file or a folder. Whatever is written beside it is a companion.
  Path path() const { return staging_.path() / target_.filename(); }

  // Each of these returns warnings that say where older files were moved.

  [[nodiscard]] std::vector<std::string> commit();
  /// `find_ours` reads the listing of an older folder. The `others` go first, and only if the folder does too.
  [[nodiscard]] std::vector<std::string> commit_folder(const FindExpendable& find_ours,
                                                       std::vector<Replacement> others = {});
  /// In this order, and all or none. They are of one command, with the same inputs.
  [[nodiscard]] static std::vector<std::string> commit_together(const std::vector<StagedOutput*>& outputs);

 private:
  std::vector<Replacement> prepare() const;
  Replacement prepare(const Path& name, Role role) const;
  void check(const std::vector<Replacement>& replacements) const;

  Path target_;
  bool force_;
  std::vector<Path> inputs_;
  Role role_ = Role::kNamed;
  std::optional<OutputLock> lock_;
  ScratchFolder staging_;
};

}  // namespace biopsy
