#pragma once

#include <optional>

#include "base/staging.h"
#include "report/page.h"

namespace biopsy {

/// The files of `--html` and `--csv`. Their paths are checked before any time is spent on measuring.
class ReportFiles {
 public:
  ReportFiles(const Path& html, const Path& csv, bool force, const std::vector<Path>& inputs);

  /// Of those that were asked for.
  const std::vector<Path>& paths() const { return paths_; }
  /// Returns warnings.
  [[nodiscard]] std::vector<std::string> write(const Page& page);

 private:
  std::vector<Path> paths_;
  std::optional<StagedOutput> html_;
  std::optional<StagedOutput> csv_;
};

}  // namespace biopsy
