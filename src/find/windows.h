// Halving a model of gigabytes copies and loads it many times over. One pass through it, a window at a time, does that
// once at most.
#pragma once

#include "oracle/answer.h"
#include "search/checker.h"

namespace biopsy {

/// Whether a recording would take gigabytes, as far as can be told without a run. One pass keeps only the borders.
bool has_large_values(const Case& subject);

/// The first window of the running order that shows the `suspected` failure of the whole by itself, or a part of it.
/// Each is fed what those before it have given. `open` is the question under which it is to be confirmed.
std::optional<Fails> find_failing_window(Checker& checker, const Fails& suspected, const Question& open);

}  // namespace biopsy
