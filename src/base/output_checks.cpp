#include "base/output_checks.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/ownership.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

/// The same through every link and bind mount.
using FileId = std::pair<dev_t, ino_t>;

std::optional<FileId> id_of(const Path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileId{status.st_dev, status.st_ino};
}

/// The inputs, and the folders on the way to them.
class InputPlaces {
 public:
  explicit InputPlaces(const std::vector<Path>& inputs) {
    for (const Path& input : inputs) {
      if (input.empty()) continue;
      add_with_folders(fs::absolute(input).lexically_normal(), input);
      add_real_place(input);
      add_files_in(input);
    }
  }

  /// The input that is at `target`, or below it.
  std::optional<Path> find(const Path& target) const {
    const std::optional<FileId> id = id_of(target);
    if (!id || !inputs_.contains(*id)) return std::nullopt;
    return inputs_.at(*id);
  }

 private:
  void add(const Path& place, const Path& input) {
    if (const auto id = id_of(place)) inputs_.emplace(*id, input);
  }

  void add_with_folders(const Path& place, const Path& input) {
    for (Path above = place; above.has_relative_path(); above = above.parent_path()) add(above, input);
  }

  void add_real_place(const Path& input) {
    std::error_code missing;
    add_with_folders(fs::canonical(input, missing), input);
  }

  void add_files_in(const Path& folder) {
    constexpr int kDeepest = 2;  // As far down as the weights of a piece, in the subfolder of its model.
    std::error_code error;
    fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error);
    for (; !error && entry != fs::end(entry); entry.increment(error)) {
      if (entry.depth() == kDeepest) entry.disable_recursion_pending();
      const Path& path = entry->path();
      std::error_code gone;
      if (entry->is_symlink(gone)) {
        add_real_place(path);
      } else if (entry->is_regular_file(gone) && !has_mark(path, path.filename(), Mark::kAmongInputs)) {
        add(path, path);
      }
    }
  }

  std::map<FileId, Path> inputs_;
};

bool is_mount_point(const Path& path) {
  struct statx status{};
  if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, 0, &status) != 0) return false;
  return (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

[[noreturn]] void refuse_existing(const Path& target) {
  fail("{}: it already exists. Choose another path, or replace {} with --force.", target.string(),
       fs::is_directory(target) ? "what biopsy wrote in this folder" : "it");
}

void check_content(const Path& target, bool force, const InputPlaces& inputs) {
  if (!fs::exists(target)) return;
  if (const auto input = inputs.find(target)) {
    fail("{}: writing here would destroy the input {}. Choose another path.", target.string(), input->string());
  }
  if (is_inside(fs::canonical(target), fs::current_path())) {
    fail("{}: it holds the working directory, so it cannot be replaced. Name a new folder.", target.string());
  }
  // /dev/stdout is such a link, and leads to a regular file where the output is redirected.
  const bool is_descriptor = fs::is_symlink(target) && is_inside("/proc", fs::read_symlink(target));
  if (is_descriptor || (!fs::is_directory(target) && !fs::is_regular_file(target))) {
    fail("{}: it is a pipe or a device. Name a file.", target.string());
  }
  if (!force && !fs::is_empty(target)) refuse_existing(target);
}

}  // namespace

void check_output(const Path& target, bool force, const std::vector<Path>& inputs) {
  if (target.empty()) fail("no output path was given. Name one with -o.");
  check_outputs({target}, force, inputs);
}

void check_outputs(std::vector<Path> targets, bool force, const std::vector<Path>& inputs) {
  std::erase(targets, Path());
  std::set<Path> seen;
  std::optional<InputPlaces> places;  // Most outputs are new, and then no folder has to be read.
  for (const Path& target : targets) {
    if (!seen.insert(fs::weakly_canonical(fs::absolute(target))).second) {
      fail("{}: two of the outputs would have this path. Give each its own.", target.string());
    }
    if (!fs::exists(fs::symlink_status(target))) continue;
    if (is_mount_point(target)) {
      fail("{}: it is a mount point, which cannot be replaced. {}.", target.string(),
           fs::is_directory(target) ? "Name a path inside it" : "Mount the folder that holds it instead");
    }
    if (!places) places.emplace(inputs);
    check_content(target, force, *places);
    if (!force && fs::is_symlink(target)) refuse_existing(target);
  }
}

void check_folder_to_fill(const Path& folder, bool force, const std::vector<Path>& inputs) {
  if (fs::exists(folder)) check_content(folder, force, InputPlaces(inputs));
}

bool lies_among(const Path& target, const std::vector<Path>& inputs) {
  const Path folder = fs::canonical(fs::absolute(target).parent_path());
  return std::ranges::any_of(
      inputs, [&](const Path& input) { return fs::is_directory(input) && is_inside(fs::canonical(input), folder); });
}

}  // namespace biopsy
