#include "bundle/private_folder.h"

#include "base/error.h"
#include "base/ownership.h"
#include "base/text.h"
#include "search/journal.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

constexpr const char* kListingOfCase = "checksums.json";
constexpr const char* kBest = "best";

std::vector<Path> unchanged_case_files(const Path& folder) { return listed_files(folder / kListingOfCase); }

std::vector<Path> unchanged_other_failures(const Path& folder) {
  if (!fs::is_directory(fs::symlink_status(folder))) return {};
  std::vector<Path> files;
  for (const auto& entry : fs::directory_iterator(folder)) {
    const bool is_numbered = parse_number<uint64_t>(entry.path().filename().string()).has_value();
    if (is_numbered) files.append_range(unchanged_case_files(entry.path()));
  }
  return files;
}

std::optional<Reach> reach_of(const Path& best) {
  const auto [listing, checksum] = read_sealed(best / kListingOfCase);
  const Json failure = listing.value("failure", Json());
  const Json nodes = listing.value("nodes", Json());
  if (!checksum || !failure.is_number_unsigned() || !nodes.is_number_unsigned()) return std::nullopt;
  return Reach{failure, nodes};
}

}  // namespace

PrivateFolder::PrivateFolder(const ReduceOptions& options, const std::vector<Path>& inputs)
    : output_(options.output),
      lock_(Path(output_.target()) += ".private"),
      is_kept_(options.resume),
      is_best_ours_(options.resume) {
  const bool has_journal = fs::exists(fs::symlink_status(kept_journal()));
  if (options.resume && !fs::exists(kept_journal())) {
    fail("{}: there is no search to resume. Leave out --resume.", path().string());
  }
  // A search that ran out of time before it had a failing model has nothing to lose.
  const bool has_only_begun = has_journal && std::distance(fs::directory_iterator(path()), {}) == 1;
  if (!options.resume && !options.force && !has_only_begun && has_journal) {
    fail("{}: it holds an earlier search. Go on with --resume, or start afresh with --force.", path().string());
  }
  check_folder_to_fill(path(), options.resume || options.force || has_only_begun, inputs);
  std::error_code error;
  fs::create_directories(path(), error);
  if (error) fail("{}: cannot create this folder: {}", path().string(), error.message());
  fs::permissions(path(), fs::perms::owner_all);
  scratch_.emplace(path());
  journal_ = has_journal && !options.resume ? scratch() / kept_journal().filename() : kept_journal();
  if (options.resume) earlier_reach_ = reach_of(best());
}

PrivateFolder::~PrivateFolder() {
  waiting_.clear();
  scratch_.reset();
  if (is_kept_) return;
  try {
    std::ignore = discard_path(journal_, file_if(Journal::is_unchanged));
    if (!fs::is_symlink(path()) && fs::is_empty(path())) fs::remove(path());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // What is left does not hold up the next run.
  }
}

void PrivateFolder::store(const Path& files, const Path& name) {
  waiting_.erase(name);
  fs::rename(files, waiting_.try_emplace(name, scratch()).first->second.path());
  store_waiting();
}

void PrivateFolder::store_waiting() {
  if (!has_taken_over_) return;
  const auto must_wait = [&](const Path& name) { return name == kBest && is_behind(); };
  for (const auto& [name, files] : waiting_) {
    if (must_wait(name)) continue;
    // The listing includes what a check command has left beside the model.
    write_listing(files.path() / kListingOfCase,
                  {{"version", kJsonVersion}, {"failure", reach_.failure}, {"nodes", reach_.nodes}});
    fs::create_directories((path() / name).parent_path());
    warnings_.append_range(replace_paths({{files.path(), path() / name, unchanged_case_files}}));
    if (name == kBest) is_best_ours_ = true;
  }
  std::erase_if(waiting_, [&](const auto& entry) { return !must_wait(entry.first); });
}

void PrivateFolder::advance_to(const Reach& reach) {
  reach_ = reach;
  if (!earlier_reach_ || reach.is_behind(*earlier_reach_)) return;
  earlier_reach_.reset();
  waiting_.erase(kBest);  // It is one from on the way.
}

/// Its best model stays until there is a new one.
void PrivateFolder::replace_earlier_search() {
  if (is_kept_) return;
  std::vector<Replacement> parts = {{.to = path() / "other", .find_expendable = unchanged_other_failures}};
  if (journal_ != kept_journal()) parts.push_back({journal_, kept_journal(), file_if(Journal::is_unchanged)});
  warnings_.append_range(replace_paths(parts));
  journal_ = kept_journal();
  is_kept_ = true;
}

void PrivateFolder::take_over() {
  replace_earlier_search();
  has_taken_over_ = true;
  store_waiting();
}

bool PrivateFolder::keep_journal() {
  const bool has_earlier_search = journal_ != kept_journal() && fs::exists(best());
  if (!has_earlier_search) replace_earlier_search();
  return is_kept_;
}

void PrivateFolder::conclude() {
  earlier_reach_.reset();
  store_waiting();
  if (has_taken_over_ && !is_best_ours_) warnings_.append_range(discard_path(best(), unchanged_case_files));
}

std::vector<Replacement> PrivateFolder::draft(const std::optional<NameMap>& map, const Provenance& provenance,
                                              const Path& subfolder) const {
  const Path folder = path() / subfolder;
  const Path drafts = scratch() / subfolder;
  fs::create_directories(folder);
  fs::create_directories(drafts);
  std::vector<Replacement> files = {provenance.draft(folder, drafts)};
  if (!map) return files;
  files.push_back({.from = drafts / "names.json", .to = folder / "names.json", .is_name_map = true});
  map->write(files.back().from);
  return files;
}

}  // namespace biopsy
