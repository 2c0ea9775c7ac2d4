// Halving a model of gigabytes copies and loads it many times over. One pass through it, a window at a time, does that
// once at most.
#pragma once

#include "find/looks.h"

namespace biopsy {

bool is_large(const Graph& graph);

/// The first window of the running order that shows the failure of `whole` by itself, or a part of it. Each is fed what
/// those before it have given. `open` is the criterion under which it is to be confirmed.
std::optional<Finding> find_failing_window(Checker& checker, const Finding& whole, const Criterion& open);

}  // namespace biopsy
