#pragma once

#include "base/ownership.h"
#include "base/staging.h"
#include "check/cache.h"
#include "check/subjects.h"

namespace biopsy {

/// The folder of a check, and its JUnit file. A later run replaces what is still as the last one wrote it.
class CheckFolder {
 public:
  /// Refuses a folder that holds other things, unless `force`.
  CheckFolder(const CheckOptions& options, const std::vector<CheckedModel>& models);

  Path cache_file() const { return lock_.target() / "cache.jsonl"; }
  Path repro_folder(const std::string& bug) const { return options_.output / "repros" / bug; }

  /// Returns warnings. `results` gets the checksums of the others.
  [[nodiscard]] std::vector<std::string> write(Json results, const std::string& page, const std::string& junit) const;

 private:
  const CheckOptions& options_;
  OutputLock lock_;
  SealedFile earlier_;
};

}  // namespace biopsy
