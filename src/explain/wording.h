// A cause in words and as JSON, for the terminal and for a repro folder alike.
#pragma once

#include <string>
#include <vector>

#include "base/record.h"
#include "biopsy/cause.h"

namespace biopsy {

/// A sentence or two.
std::string describe(const Cause& cause);
/// Whether the workaround holds for the original model; empty if that was not tried.
std::string describe_reach(const Cause& cause);

std::string describe(const Releases& releases);
/// A line for each release that was tried.
std::vector<std::string> list_tried(const Releases& releases);

Record record_of(const Cause& cause);

}  // namespace biopsy
