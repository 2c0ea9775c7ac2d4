#pragma once

#include <set>

#include "biopsy/common.h"

namespace biopsy {

/// Adds to `files` the data files of those `models` that can still be read. All paths are relative to `folder`.
void add_companions(const Path& folder, const std::set<Path>& models, std::set<Path>& files);

}  // namespace biopsy
