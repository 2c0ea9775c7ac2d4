#pragma once

#include <set>
#include <string>

#include "biopsy/explode.h"

namespace biopsy {

/// The content of `manifest.json`.
std::string manifest_of(const ExplodeReport& report);

/// The files that the manifest in `folder` accounts for, relative to it. None if it has no manifest of ours.
std::set<Path> files_of_piece_folder(const Path& folder);

}  // namespace biopsy
