#include "base/staging.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/error.h"
#include "base/hash.h"
#include "base/ownership.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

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

/// Of an older companion, which may be a folder.
std::vector<Path> marked_files(const Path& old, const Path& name) {
  std::vector<Path> files = regular_files(old);
  std::erase_if(
      files, [&](const Path& file) { return !has_mark(file, file == old ? name : file.filename(), Mark::kCompanion); });
  return files;
}

}  // namespace

Path without_trailing_slash(const Path& path) {
  const Path normal = path.lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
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

StagedOutput::StagedOutput(const Path& target, bool force, std::vector<Path> inputs, Role role)
    : target_(checked(target, force, inputs)),
      force_(force),
      inputs_(std::move(inputs)),
      role_(role),
      lock_(std::in_place, target_),
      staging_(parent_of(target_)) {}

StagedOutput::StagedOutput(const OutputLock& held, bool force, std::vector<Path> inputs)
    : target_(checked(held.target(), force, inputs)),
      force_(force),
      inputs_(std::move(inputs)),
      staging_(parent_of(target_)) {}

std::vector<Replacement> StagedOutput::prepare() const {
  std::vector<Replacement> replacements;
  for (const auto& entry : fs::directory_iterator(staging_.path())) {
    if (entry.path() != path()) replacements.push_back(prepare(entry.path().filename(), Role::kCompanion));
  }
  // Last, so that it never stands without its companions.
  if (fs::exists(path())) replacements.push_back(prepare(target_.filename(), role_));
  return replacements;
}

/// Marks what has been written, and says what may go of that which it replaces.
Replacement StagedOutput::prepare(const Path& name, Role role) const {
  Replacement replacement = {
      .from = staging_.path() / name, .to = target_.parent_path() / name, .is_name_map = role == Role::kNameMap};
  const bool is_folder = fs::is_directory(replacement.from);
  if (fs::is_directory(replacement.to) && !is_folder) {
    fail("{}: it is a folder, and the output is a file. Give the file's name.", replacement.to.string());
  }
  // Or else a repeat of the command would take it for an input.
  if (!is_folder && lies_among(replacement.to, inputs_)) set_mark(replacement.from, Mark::kAmongInputs);

  if (role == Role::kCompanion) {
    for (const Path& file : regular_files(replacement.from)) set_mark(file, Mark::kCompanion);
    replacement.find_expendable = [name](const Path& old) { return marked_files(old, name); };
  } else if (role == Role::kNamed && force_) {
    replacement.find_expendable = [](const Path& old) { return std::vector{old}; };
  } else {
    replacement.find_expendable = file_if([](const Path& old) { return fs::is_empty(old); });  // As mktemp leaves it.
  }
  return replacement;
}

/// Again, since only now are the companions known, and files may have appeared meanwhile.
void StagedOutput::check(const std::vector<Replacement>& replacements) const {
  std::vector<Path> targets;
  targets.reserve(replacements.size());
  for (const Replacement& replacement : replacements) targets.push_back(replacement.to);
  check_outputs(targets, force_, inputs_);
  check_interrupt();
}

std::vector<std::string> StagedOutput::commit() { return commit_together({this}); }

std::vector<std::string> StagedOutput::commit_folder(const FindExpendable& find_ours, std::vector<Replacement> others) {
  Replacement folder = {path(), target_, find_ours};
  check({folder});
  others.push_back(std::move(folder));
  return replace_paths(others);
}

std::vector<std::string> StagedOutput::commit_together(const std::vector<StagedOutput*>& outputs) {
  if (outputs.empty()) return {};
  std::vector<Replacement> replacements;
  for (const StagedOutput* output : outputs) replacements.append_range(output->prepare());
  outputs[0]->check(replacements);
  return replace_paths(replacements);
}

}  // namespace biopsy
