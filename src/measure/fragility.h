// For a model whose outputs are far off on a device, although each kernel is right for the device's precision.
#pragma once

#include "base/record.h"
#include "search/checker.h"

namespace biopsy {

/// Follows the error back from the outputs to the nodes that make it large, and tries the runner's ways of keeping
/// those in float32.
Fragility find_fragility(Checker& checker, const Question& whole);

/// A line for each node, and the cure.
std::vector<std::string> describe(const Fragility& fragility);

Record record_of(const Fragility& fragility);

}  // namespace biopsy
