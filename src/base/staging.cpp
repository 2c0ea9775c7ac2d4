#include "base/staging.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kScratchPrefix = ".biopsy-";

bool holds(const Path& target, const Path& path) {
  return is_inside(fs::weakly_canonical(target), fs::weakly_canonical(path));
}

Path parent_of(const Path& target) { return fs::absolute(target).parent_path(); }

Path checked(const Path& target, bool force, const std::vector<Path>& inputs) {
  check_output(without_trailing_slash(target), force, inputs);
  return without_trailing_slash(target);
}

/// Locks one byte of an open folder, at a place that stands for the name. A folder opens only for reading, so the
/// lock is a shared one, and whoever finds another beside their own backs off.
bool try_lock(int folder, const std::string& name) {
  const auto place = static_cast<off_t>(hash_text(name) >> 2);
  const auto request = [&](int command, short type) {
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = place, .l_len = 1};
    // A file system without locks is no reason to refuse the work.
    return fcntl(folder, command, &lock) == 0 ? lock.l_type : short{F_UNLCK};
  };
  request(F_OFD_SETLK, F_RDLCK);
  if (request(F_OFD_GETLK, F_WRLCK) == F_UNLCK) return true;
  request(F_OFD_SETLK, F_UNLCK);
  return false;
}

/// The first of `name(1)`, `name(2)` and so on that does not exist.
template <typename Name>
Path first_free(const Name& name) {
  int number = 1;
  while (fs::exists(fs::symlink_status(name(number)))) ++number;
  return name(number);
}

/// What lies in `folder` and is not accounted for, relative to it. A folder with nothing of ours counts as one.
std::vector<Path> find_strangers(const Path& folder, const std::set<Path>& accounted) {
  std::set<Path> our_folders;
  for (const Path& file : accounted) {
    for (Path above = file.parent_path(); above.has_filename(); above = above.parent_path()) our_folders.insert(above);
  }
  std::vector<Path> strangers;
  for (fs::recursive_directory_iterator entry(folder); entry != fs::end(entry); ++entry) {
    const Path relative = entry->path().lexically_relative(folder);
    const fs::file_status status = entry->symlink_status();
    if (fs::is_directory(status) && our_folders.contains(relative)) continue;
    entry.disable_recursion_pending();
    if (!fs::is_regular_file(status) || !accounted.contains(relative)) strangers.push_back(relative);
  }
  std::ranges::sort(strangers);
  return strangers;
}

/// Moves them to a new folder beside `folder`, and says so.
std::string set_aside(const Path& folder, const std::vector<Path>& strangers) {
  const Path shelter = first_free([&](int number) { return Path(folder) += fmt::format(".saved.{}", number); });
  fs::create_directory(shelter, folder);
  std::vector<std::string> names;
  for (const Path& stranger : strangers) {
    fs::create_directories((shelter / stranger).parent_path());
    fs::rename(folder / stranger, shelter / stranger);
    names.push_back(quote(stranger.string()));
  }
  return fmt::format("{} held {}, which biopsy did not write. {} now in {}", folder.string(), list_of(names),
                     names.size() == 1 ? "It is" : "They are", shelter.string());
}

}  // namespace

ScratchFolder::ScratchFolder(const Path& parent) {
  std::string pattern = fs::absolute(parent) / fmt::format("{}XXXXXX", kScratchPrefix);
  if (mkdtemp(pattern.data()) == nullptr) fail_errno(parent, "write in this folder");
  path_ = pattern;
  // Most lie inside another one, whose janitor serves for both.
  const auto is_scratch = [](const Path& name) { return name.string().starts_with(kScratchPrefix); };
  if (std::ranges::none_of(parent, is_scratch)) janitor_ = Janitor::removing(path_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void replace_path(const Path& from, const Path& to) {
  if (fs::exists(fs::symlink_status(to)) && (fs::is_directory(from) || fs::is_directory(to))) {
    if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_EXCHANGE) == 0) return;
    fs::remove_all(to);  // Network file systems cannot exchange.
  }
  fs::rename(from, to);
}

Path without_trailing_slash(const Path& path) {
  const Path normal = path.lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

void check_output(const Path& target, bool force, const std::vector<Path>& inputs) {
  if (target.empty()) fail("no output path was given. Name one with -o.");
  if (!fs::exists(target)) return;
  for (const Path& input : inputs) {
    if (!input.empty() && holds(target, input)) {
      fail("{}: writing here would destroy the input {}. Choose another path.", target.string(), input.string());
    }
  }
  if (holds(target, fs::current_path())) {
    fail("{}: it holds the working directory, so it cannot be replaced. Name a new folder.", target.string());
  }
  if (!fs::is_directory(target) && !fs::is_regular_file(target)) {
    fail("{}: it is a pipe or a device. Name a file.", target.string());
  }
  if (!force && !fs::is_empty(target)) {
    fail("{}: it already exists. Choose another path, or replace {} with --force.", target.string(),
         fs::is_directory(target) ? "what biopsy wrote in this folder" : "it");
  }
}

void check_outputs(std::vector<Path> targets, bool force, const std::vector<Path>& inputs) {
  std::erase(targets, Path());
  std::set<Path> seen;
  for (const Path& target : targets) {
    if (!seen.insert(fs::weakly_canonical(fs::absolute(target))).second) {
      fail("{}: two of the outputs would have this path. Give each its own.", target.string());
    }
    check_output(target, force, inputs);
  }
}

OutputLock::OutputLock(const Path& target) : target_(without_trailing_slash(target)) {
  const Path parent = parent_of(target_);
  std::error_code error;
  fs::create_directories(parent, error);
  if (error) fail("{}: cannot create this folder: {}", parent.string(), error.message());
  folder_ = Descriptor(open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Two runs that start together both back off, so each tries again after a pause of its own.
  constexpr int kTries = 4;
  constexpr uint64_t kLongestPauseMs = 20;
  Random random(getpid());
  for (int attempt = 0; attempt < kTries; ++attempt) {
    if (try_lock(folder_.get(), target_.filename())) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(random.below(kLongestPauseMs)));
  }
  fail("{}: another run of biopsy is writing it. Wait for that to end, or choose another path.", target_.string());
}

StagedOutput::StagedOutput(const Path& target, bool force, std::vector<Path> inputs)
    : target_(checked(target, force, inputs)),
      force_(force),
      inputs_(std::move(inputs)),
      lock_(std::in_place, target_),
      staging_(parent_of(target_)) {}

StagedOutput::StagedOutput(const OutputLock& held, bool force, std::vector<Path> inputs)
    : target_(checked(held.target(), force, inputs)),
      force_(force),
      inputs_(std::move(inputs)),
      staging_(parent_of(target_)) {}

std::vector<Path> StagedOutput::staged_names() const {
  std::vector<Path> names;
  for (const auto& entry : fs::directory_iterator(staging_.path())) {
    if (entry.path() != path()) names.push_back(entry.path().filename());
  }
  // Last, so that it never stands without its companions.
  if (fs::exists(path())) names.push_back(target_.filename());
  return names;
}

void StagedOutput::check() const {
  for (const Path& name : staged_names()) {
    const Path target = target_.parent_path() / name;
    if (fs::is_directory(target) && !fs::is_directory(staging_.path() / name)) {
      fail("{}: it is a folder, and the output is a file. Give the file's name.", target.string());
    }
    check_output(target, force_, inputs_);
  }
}

void StagedOutput::commit() {
  check_interrupt();
  check();
  for (const Path& name : staged_names()) replace_path(staging_.path() / name, target_.parent_path() / name);
}

void StagedOutput::commit_keeping_older() {
  check_interrupt();
  check();
  if (fs::is_regular_file(target_) && open_file(target_).content_hash() != open_file(path()).content_hash()) {
    fs::rename(target_, first_free([&](int number) {
                 return Path(target_).replace_extension(fmt::format(".{}{}", number, target_.extension().string()));
               }));
  }
  commit();
}

std::optional<std::string> StagedOutput::commit_folder(const std::set<Path>& accounted) {
  check_interrupt();
  check();
  std::optional<std::string> warning;
  // A link is replaced itself, and what it leads to stays.
  if (fs::is_directory(fs::symlink_status(target_))) {
    const std::vector<Path> strangers = find_strangers(target_, accounted);
    if (!strangers.empty()) warning = set_aside(target_, strangers);
  }
  // From here on an interrupt would leave the user's files moved, and no word of it.
  for (const Path& name : staged_names()) replace_path(staging_.path() / name, target_.parent_path() / name);
  return warning;
}

}  // namespace biopsy
