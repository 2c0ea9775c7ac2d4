#pragma once

#include <vector>

#include "base/record.h"
#include "biopsy/explode.h"

namespace biopsy {

/// The content of `manifest.json`, apart from its checksums.
Record record_of(const ExplodeReport& report);

/// Adds `manifest.json` to a new folder that holds the pieces.
void write_manifest(const Path& folder, const ExplodeReport& report);

/// The files in `folder` that are as its manifest lists them.
std::vector<Path> unchanged_pieces(const Path& folder);

}  // namespace biopsy
