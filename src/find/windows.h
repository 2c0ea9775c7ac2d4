// Halving a model of gigabytes copies and loads it many times over. One pass through it, a window at a time, does that
// once at most.
#pragma once

#include "oracle/answer.h"
#include "search/checker.h"

namespace biopsy {

/// The first window of the running order that shows the `suspected` failure of the whole by itself, or a part of it.
/// Each is fed what those before it have given. `open` is the question under which it is to be confirmed.
std::optional<Fails> find_failing_window(Checker& checker, const Fails& suspected, const Question& open);

}  // namespace biopsy
