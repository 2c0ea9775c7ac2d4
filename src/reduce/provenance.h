#pragma once

#include <optional>
#include <string>
#include <vector>

#include "biopsy/common.h"
#include "run/runner_spec.h"

namespace biopsy {

/// What `blame` needs to know of a repro folder, and that may not be in it: `provenance.json` in its private folder.
struct Provenance {
  Path original;
  /// With their private settings. Empty for the format's default, and in a copy of the private folder: that could
  /// have come from anyone, and these name programs to run.
  std::string runner;
  std::string reference;
  /// The start of REPORT.md as biopsy wrote it, so that nothing of the user's own is ever replaced.
  std::string cause_text;
  std::string releases_text;
  std::string via;

  /// Nothing if the folder has none.
  static std::optional<Provenance> read(const Path& private_folder);
  /// Returns a warning if one that was there is not as biopsy wrote it, and was moved aside.
  [[nodiscard]] std::vector<std::string> write(const Path& private_folder) const;
};

/// A specification that means the same from any working directory.
std::string absolute_spec(RunnerSpec runner);

}  // namespace biopsy
