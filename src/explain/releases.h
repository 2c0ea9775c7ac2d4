// The search over a runtime's releases.
#pragma once

#include "exec/environments.h"
#include "explain/cure.h"

namespace biopsy {

/// The target fails on the installed release. Its reference stays on that one.
Releases find_releases(Search& search, const Question& target, const Variations& variations, const ReleaseRange& range);

using TryRelease = std::function<Releases::Tried(const std::string& version)>;

/// Bisects on both sides of the installed release. `available` has the oldest first.
Releases bisect_releases(const std::string& installed, const Names& available, const TryRelease& try_release);

}  // namespace biopsy
