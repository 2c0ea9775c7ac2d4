#pragma once

#include <optional>
#include <vector>

#include "anonymize/name_map.h"
#include "base/staging.h"
#include "biopsy/reduce.h"
#include "reduce/provenance.h"

namespace biopsy {

/// OUTPUT.private, readable by its owner only. A new search is removed from it again unless `keep` was called, and an
/// earlier one is then put back. Name maps and the user's own files stay in any case.
class PrivateFolder {
 public:
  /// Holds this folder and the output against other runs.
  PrivateFolder(const ReduceOptions& options, const std::vector<Path>& inputs);
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;
  ~PrivateFolder();

  const Path& path() const { return lock_.target(); }
  const Path& scratch() const { return scratch_->path(); }
  Path journal() const { return path() / "journal.jsonl"; }
  Path best() const { return path() / "best"; }
  const OutputLock& output() const { return output_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  /// This search is worth resuming, so it replaces any earlier one.
  void keep();
  /// An older map becomes names.N.json. One of several failures has a `subfolder`.
  void save(const std::optional<NameMap>& map, const Provenance& provenance, const Path& subfolder = {}) const;

 private:
  Path earlier_search() const { return path() / ".earlier"; }

  OutputLock output_;
  OutputLock lock_;
  std::optional<ScratchFolder> scratch_;
  bool keep_ = false;
  std::vector<std::string> warnings_;
};

}  // namespace biopsy
