// What a search needs around it: its private folder, its runner and its criterion.
#pragma once

#include <memory>
#include <optional>

#include "biopsy/reduce.h"
#include "search/search.h"

namespace biopsy {

/// OUTPUT.private, readable by its owner only. It is removed again unless `keep` was called or it held a journal.
class PrivateFolder {
 public:
  PrivateFolder(const ReduceOptions& options, const std::vector<Path>& inputs);
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;
  ~PrivateFolder();

  const Path& path() const { return path_; }
  const Path& scratch() const { return scratch_->path(); }
  Path journal() const { return path_ / "journal.jsonl"; }
  void keep() { keep_ = true; }

 private:
  Path path_;
  std::optional<ScratchFolder> scratch_;
  bool keep_ = false;
};

/// What the options ask for, with its runtimes started.
struct Setup {
  Setup(Executor& executor, const ReduceOptions& options, const Graph& original);

  RunnerSpec runner;
  Criterion open;  ///< Seeks any failure.
  Recorder recorder;
  std::vector<std::string> warnings;
};

/// Opens the folder's journal for this search. If the search began under other conditions, the journal is given the
/// nodes of the folder's best model as a head start.
Journal open_journal(const PrivateFolder& folder, Executor& executor, const ReduceOptions& options, const Setup& setup,
                     const Graph& original, const std::vector<Recording>& samples);

}  // namespace biopsy
