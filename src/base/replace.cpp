#include "base/replace.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <optional>
#include <ranges>

#include "base/error.h"
#include "base/file.h"
#include "base/ownership.h"
#include "base/text.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

/// A link that leads nowhere is there too.
bool is_there(const Path& path) { return fs::exists(fs::symlink_status(path)); }

/// Network file systems know no flags for a rename.
bool lacks_rename_flags() { return errno == EINVAL || errno == ENOSYS || errno == EOPNOTSUPP; }

bool exchange_paths(const Path& first, const Path& second) {
  return renameat2(AT_FDCWD, first.c_str(), AT_FDCWD, second.c_str(), RENAME_EXCHANGE) == 0;
}

bool move_to_free_path(const Path& from, const Path& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  if (!lacks_rename_flags()) return false;
  if (!is_there(to)) return std::rename(from.c_str(), to.c_str()) == 0;
  errno = EEXIST;
  return false;
}

Path free_shelter(const Replacement& replacement) {
  constexpr size_t kLongestName = 240;  // Leaves room for the ending in 255 bytes.
  const Path to = Path(replacement.to).replace_filename(replacement.to.filename().string().substr(0, kLongestName));
  for (int number = 1;; ++number) {
    Path shelter = replacement.is_name_map
                       ? Path(to).replace_extension(fmt::format(".{}{}", number, to.extension().string()))
                       : Path(fmt::format("{}.saved.{}", to.string(), number));
    if (!is_there(shelter)) return shelter;
  }
}

/// Whoever could not read the old one cannot read its successor.
void keep_private(const Path& old, const Path& fresh) {
  const fs::file_status status = fs::symlink_status(old);
  if (status.type() != fs::symlink_status(fresh).type()) return;
  std::error_code has_no_modes;
  const fs::perms denied = ~status.permissions() & (fs::perms::group_all | fs::perms::others_all);
  fs::permissions(fresh, denied, fs::perm_options::remove, has_no_modes);
}

/// Renames that are taken back unless they all succeed.
class Renames {
 public:
  Renames() = default;
  Renames(const Renames&) = delete;
  Renames& operator=(const Renames&) = delete;

  ~Renames() {
    for (const auto& undo : std::views::reverse(undos_)) {
      // Going on could move the old result to scratch space. As it is, it lies in its shelter.
      if (!undo()) return;
    }
  }

  /// Returns where the older one now is, if there was one.
  std::optional<Path> put_in_place(const Replacement& replacement) {
    const Path& from = replacement.from;
    const Path& to = replacement.to;
    if (!is_there(to)) {
      if (!from.empty() && !move(from, to)) fail_errno(to, "create it");
      return std::nullopt;
    }
    if (!from.empty()) keep_private(to, from);
    Path shelter = free_shelter(replacement);
    const bool is_done = from.empty() ? move(to, shelter) : move(from, shelter) && trade(shelter, to, from);
    if (!is_done) fail_errno(to, "replace it");
    return shelter;
  }

  void confirm() { undos_.clear(); }

 private:
  bool move(const Path& from, const Path& to) {
    if (!move_to_free_path(from, to)) return false;
    undos_.emplace_back([=] { return move_to_free_path(to, from); });
    return true;
  }

  /// Only the new one ever passes through `scratch`, since a kill would remove what lies there.
  bool trade(const Path& fresh, const Path& old, const Path& scratch) {
    if (!exchange_paths(fresh, old)) {
      return lacks_rename_flags() && move(fresh, scratch) && move(old, fresh) && move(scratch, old);
    }
    undos_.emplace_back([=] { return exchange_paths(fresh, old); });
    return true;
  }

  std::vector<std::function<bool()>> undos_;
};

/// Also the folders that this leaves empty, up to `top`.
void delete_file(const Path& file, const Path& top) {
  std::error_code stays;
  Path path = file;
  while (is_inside(top, path) && fs::remove(path, stays)) path = path.parent_path();
}

bool have_same_content(const Path& old, const Path& fresh) {
  return fs::is_regular_file(fresh) && fs::file_size(old) == fs::file_size(fresh) &&
         checksum_of(old) == checksum_of(fresh);
}

void delete_expendable(const Path& old, const Replacement& replacement) {
  if (replacement.find_expendable) {
    for (const Path& file : replacement.find_expendable(old)) delete_file(file, old);
  }
  for (const Path& file : regular_files(old)) {
    const Path successor = file == old ? replacement.to : replacement.to / file.lexically_relative(old);
    if (have_same_content(file, successor)) delete_file(file, old);
  }
  if (fs::is_directory(fs::symlink_status(old)) && fs::is_empty(old)) fs::remove(old);
}

std::string describe_kept(const Path& old, const Replacement& replacement) {
  const std::string was = replacement.to.string();
  if (replacement.is_name_map) return fmt::format("the older {} differs, and is now {}", was, old.string());
  if (!fs::is_directory(fs::symlink_status(old))) {
    return fmt::format("{} may be your own work, so it was moved to {}", was, old.string());
  }
  std::vector<std::string> names;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(old, unreadable)) {
    names.push_back(quote(entry.path().filename().string()));
  }
  std::ranges::sort(names);
  return fmt::format("{} held {}, which may be your own work. {} now in {}", was, list_of(names),
                     names.size() == 1 ? "It is" : "They are", old.string());
}

}  // namespace

std::vector<std::string> replace_paths(const std::vector<Replacement>& replacements) {
  std::vector<std::optional<Path>> shelters;
  shelters.reserve(replacements.size());
  Renames renames;
  for (const Replacement& replacement : replacements) shelters.push_back(renames.put_in_place(replacement));
  renames.confirm();

  std::vector<std::string> warnings;
  for (const auto& [replacement, old] : std::views::zip(replacements, shelters)) {
    if (!old) continue;
    try {
      delete_expendable(*old, replacement);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The new is in place, so an unreadable file or an interrupt only means that more of the old is kept.
    }
    if (is_there(*old)) warnings.push_back(describe_kept(*old, replacement));
  }
  return warnings;
}

std::vector<std::string> discard_path(const Path& path, const FindExpendable& find_expendable) {
  return replace_paths({{.to = path, .find_expendable = find_expendable}});
}

FindExpendable file_if(std::function<bool(const Path&)> is_expendable) {
  return [is_expendable = std::move(is_expendable)](const Path& old) {
    const bool is_file = fs::is_regular_file(fs::symlink_status(old));
    return is_file && is_expendable(old) ? std::vector{old} : std::vector<Path>{};
  };
}

}  // namespace biopsy
