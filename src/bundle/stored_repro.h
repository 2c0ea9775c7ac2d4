#pragma once

#include <optional>

#include "base/json.h"
#include "base/scratch.h"
#include "biopsy/blame.h"
#include "bundle/provenance.h"

namespace biopsy {

/// A folder that `repro` or `reduce` wrote. It may have come from a stranger, so nothing that it names is run but a
/// built-in runner, and that with plain keywords only.
class StoredRepro {
 public:
  explicit StoredRepro(const Path& folder);

  /// Puts the folder's model, inputs and failure in place of what the user has not given.
  void fill_in(ReduceOptions& options) const;
  const Path& model() const { return model_; }
  /// For wrong numbers in a single run, the file with the right ones. Else empty.
  Path expected_outputs() const;
  /// Whether the failure is of the sort that the folder reports.
  bool reports(const Failure& failure) const;

  /// Adds the findings to the report, once that has passed the audit again. Without a private folder it does nothing.
  void update(const Side& runner, BlameReport& findings) const;

 private:
  struct Drafts;

  Names stated_converters() const;
  std::string stated(const char* side, const Format& format) const;
  Drafts draft_reports(const Cause& cause, const Path& scratch) const;

  Path folder_;
  Path private_folder_;
  Path model_;
  Path inputs_;
  std::optional<ScratchFolder> runs_;
  Json report_;
  std::optional<Provenance> provenance_;
};

}  // namespace biopsy
