#include "reduce/private_folder.h"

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
  if (keep_) return;
  // If there is one already, a run was killed before its search was worth keeping.
  if (fs::create_directory(earlier_search())) move_search(path(), earlier_search());
  remove_search(path());
  if (fs::is_empty(earlier_search())) fs::remove(earlier_search());
}

PrivateFolder::~PrivateFolder() {
  scratch_.reset();
  if (keep_) return;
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
