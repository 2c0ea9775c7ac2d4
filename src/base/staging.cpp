#include "base/staging.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <set>

#include "base/error.h"
#include "base/file.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kScratchPrefix = ".biopsy-";

bool holds(const Path& target, const Path& path) {
  return is_inside(fs::weakly_canonical(target), fs::weakly_canonical(path));
}

Path checked_parent(const Path& target, bool force, const std::vector<Path>& inputs) {
  check_output(target, force, inputs);
  Path parent = fs::absolute(target).parent_path();
  std::error_code error;
  fs::create_directories(parent, error);
  if (error) fail("{}: cannot create this folder: {}", parent.string(), error.message());
  return parent;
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
         fs::is_directory(target) ? "this folder and all that is in it" : "it");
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

StagedOutput::StagedOutput(const Path& target, bool force, std::vector<Path> inputs)
    : target_(without_trailing_slash(target)),
      force_(force),
      inputs_(std::move(inputs)),
      staging_(checked_parent(target_, force, inputs_)) {}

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

}  // namespace biopsy
