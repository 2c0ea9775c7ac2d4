#include "reduce/private_folder.h"

#include <sys/stat.h>

#include <array>

#include "base/error.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

constexpr std::array kPartsOfSearch = {"journal.jsonl", "best", "other"};

void remove_search(const Path& folder) {
  std::error_code ignored;
  for (const char* part : kPartsOfSearch) fs::remove_all(folder / part, ignored);
}

void move_search(const Path& from, const Path& to) {
  std::error_code absent;
  for (const char* part : kPartsOfSearch) fs::rename(from / part, to / part, absent);
}

/// Unlike the time of the last write, this also moves on when a file is renamed.
std::pair<int64_t, int64_t> last_change(const Path& path) {
  struct stat status{};
  lstat(path.c_str(), &status);
  return {status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

/// A search replaces its models as it goes, and writes each before the journal's line on it. What is later is not its.
std::vector<std::string> save_what_the_user_changed(const Path& folder) {
  const auto last_verdict = last_change(folder / "journal.jsonl");
  Path saved = folder / "saved.1";
  for (int number = 2; fs::exists(saved); ++number) saved = folder / fmt::format("saved.{}", number);
  for (const char* part : {"best", "other"}) {
    std::error_code absent;
    for (const auto& entry : fs::recursive_directory_iterator(folder / part, absent)) {
      if (!entry.is_regular_file() || last_change(entry.path()) <= last_verdict) continue;
      const Path copy = saved / entry.path().lexically_relative(folder);
      fs::create_directories(copy.parent_path());
      fs::copy_file(entry.path(), copy);
    }
  }
  if (!fs::exists(saved)) return {};
  return {fmt::format("files in {} had changed since the last search, and were copied to {}", folder.string(),
                      saved.string())};
}

}  // namespace

PrivateFolder::PrivateFolder(const ReduceOptions& options, const std::vector<Path>& inputs)
    : output_(options.output), lock_(Path(output_.target()) += ".private") {
  keep_ = options.resume && fs::exists(journal());
  if (options.resume && !keep_) fail("{}: there is no search to resume. Leave out --resume.", path().string());
  // A search that ran out of time before it had a failing model has nothing to lose.
  const bool has_only_begun = fs::exists(journal()) && std::distance(fs::directory_iterator(path()), {}) == 1;
  if (!options.resume && !options.force && !has_only_begun && fs::exists(journal())) {
    fail("{}: it holds an earlier search. Go on with --resume, or start afresh with --force.", path().string());
  }
  check_output(path(), options.resume || options.force || has_only_begun, inputs);
  std::error_code error;
  fs::create_directories(path(), error);
  if (error) fail("{}: cannot create this folder: {}", path().string(), error.message());
  fs::permissions(path(), fs::perms::owner_all);
  scratch_.emplace(path());
  warnings_ = save_what_the_user_changed(path());
  if (keep_) return;
  // If there is one already, a run was killed before its search was worth keeping.
  if (fs::create_directory(earlier_search())) move_search(path(), earlier_search());
  remove_search(path());
  if (fs::is_empty(earlier_search())) fs::remove(earlier_search());
}

PrivateFolder::~PrivateFolder() {
  scratch_.reset();
  if (keep_) {
    std::error_code ignored;
    fs::last_write_time(journal(), fs::file_time_type::clock::now(), ignored);  // All before this is ours.
    return;
  }
  remove_search(path());
  move_search(earlier_search(), path());
  std::error_code not_empty;
  fs::remove(earlier_search(), not_empty);
  fs::remove(path(), not_empty);
}

void PrivateFolder::keep() {
  keep_ = true;
  fs::remove_all(earlier_search());
}

void PrivateFolder::save(const std::optional<NameMap>& map, const Provenance& provenance, const Path& subfolder) const {
  const Path folder = path() / subfolder;
  fs::create_directories(folder);
  provenance.write(folder);
  if (!map) return;
  StagedOutput staged(folder / "names.json", /*force=*/true, {});
  map->write(staged.path());
  staged.commit_keeping_older();
}

}  // namespace biopsy
