// Where a command may write at all.
#pragma once

#include <vector>

#include "biopsy/common.h"

namespace biopsy {

/// Throws unless `target` may be replaced. It must be none of `inputs`, and hold none, under any name; a folder among
/// those stands for its files. Unless `force`, it must be new or empty.
void check_output(const Path& target, bool force, const std::vector<Path>& inputs);

/// The same for several, no two of which may be the same. Empty paths are passed over.
void check_outputs(std::vector<Path> targets, bool force, const std::vector<Path>& inputs);

/// The same for a folder that is written into and never replaced, and so may be a link or a mount point.
void check_folder_to_fill(const Path& folder, bool force, const std::vector<Path>& inputs);

/// Whether `target` lies in a folder that is among `inputs`.
bool lies_among(const Path& target, const std::vector<Path>& inputs);

}  // namespace biopsy
