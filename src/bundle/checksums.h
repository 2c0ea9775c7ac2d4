// A report lists checksums, by which a later run tells its own files from those that the user has made or edited.
#pragma once

#include "base/ownership.h"

namespace biopsy {

/// Adds the report's checksum of itself. Nothing may change after that.
void seal(Json& report);

/// `file` is a `report.json`, under whatever name.
SealedFile read_sealed_report(const Path& file);

/// The files in a repro folder, or in an index and its folders, that are as their reports list them.
std::vector<Path> unchanged_repro_files(const Path& folder);

}  // namespace biopsy
