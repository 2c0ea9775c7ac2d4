#pragma once

#include <map>
#include <optional>
#include <vector>

#include "anonymize/name_map.h"
#include "base/staging.h"
#include "biopsy/reduce.h"
#include "bundle/provenance.h"

namespace biopsy {

/// How far a search has come.
struct Reach {
  uint64_t failure = 0;  ///< Counted from 1.
  uint64_t nodes = 0;    ///< Of the best model for it.

  bool is_behind(const Reach& other) const {
    return failure != other.failure ? failure < other.failure : nodes > other.nodes;
  }
};

/// OUTPUT.private, readable by its owner only. A new search leaves an earlier one there untouched until it takes over,
/// and is removed again if it never does.
class PrivateFolder {
 public:
  /// Holds this folder and the output against other runs.
  PrivateFolder(const ReduceOptions& options, const std::vector<Path>& inputs);
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;
  ~PrivateFolder();

  const Path& path() const { return lock_.target(); }
  const Path& scratch() const { return scratch_->path(); }
  /// Of this search. It may be moved while it is open.
  const Path& journal() const { return journal_; }
  Path best() const { return path() / "best"; }
  const OutputLock& output() const { return output_; }
  /// They say where older files were moved.
  const std::vector<std::string>& warnings() const { return warnings_; }

  /// Moves a scratch folder with a case to `name` in this one, once that replaces nothing better.
  void store(const Path& files, const Path& name);
  void advance_to(const Reach& reach);
  /// Whether a resumed search has yet to come as far as it had.
  bool is_behind() const { return earlier_reach_.has_value(); }
  /// This search has a failure to reduce, so it replaces any earlier one.
  void take_over();
  /// Lets this search be resumed, unless that would cost the best model of an earlier one.
  bool keep_journal();
  /// For a search that has come to its end. Any best model here is then its own.
  void conclude();
  /// Writes the private files of a result, which go into place together with it. One of several has a `subfolder`.
  std::vector<Replacement> draft(const std::optional<NameMap>& map, const Provenance& provenance,
                                 const Path& subfolder = {}) const;

 private:
  Path kept_journal() const { return path() / "journal.jsonl"; }
  void replace_earlier_search();
  void store_waiting();

  OutputLock output_;
  OutputLock lock_;
  std::optional<ScratchFolder> scratch_;
  Path journal_;
  std::map<Path, ScratchFolder> waiting_;  // By name.
  Reach reach_;
  std::optional<Reach> earlier_reach_;
  bool is_kept_ = false;
  bool has_taken_over_ = false;
  bool is_best_ours_ = false;
  std::vector<std::string> warnings_;
};

}  // namespace biopsy
