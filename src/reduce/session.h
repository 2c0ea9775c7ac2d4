// What a search needs around it: its private folder, its runners and its check.
#pragma once

#include <memory>
#include <optional>

#include "biopsy/reduce.h"
#include "reduce/check.h"
#include "run/difference.h"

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

/// The runners and the check that the options ask for.
struct Judges {
  Judges(const FailureOptions& options, const Graph& original, const Path& scratch);

  /// The reference where there is one, since exposing values can cure the runner's bug. Null without any runtime.
  const Runner* recorder() const { return reference ? reference.get() : runner.get(); }

  std::unique_ptr<Runner> runner;  ///< Null with a check command.
  std::unique_ptr<Runner> reference;
  Tolerance tolerance;
  double timeout_seconds = 0;
  std::unique_ptr<Check> check;
  std::vector<std::string> warnings;
};

/// Equal for two runs that may share a journal.
uint64_t search_identity(const ReduceOptions& options, const Graph& original, const std::vector<Recording>& samples);

}  // namespace biopsy
