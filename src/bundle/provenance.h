#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/replace.h"
#include "biopsy/common.h"
#include "exec/side.h"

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
  /// The original's size and the count of checks, which an anonymous folder leaves out.
  std::map<std::string, uint64_t> figures;
  std::vector<std::string> converters;  ///< Like the runner.

  /// Nothing if the folder has none.
  static std::optional<Provenance> read(const Path& private_folder);
  /// Writes it in `scratch`, which lies in `private_folder`.
  Replacement draft(const Path& private_folder, const Path& scratch) const;
};

/// A specification that means the same from any working directory.
std::string absolute_spec(Side runner);

}  // namespace biopsy
