#pragma once

#include "exec/case.h"

namespace biopsy {

/// The outputs that the user holds to be right, one list per sample, under the names that a runner uses and in the
/// model's own types. Some outputs may be left out.
std::vector<Arrays> read_expected(const Path& path, const Graph& graph, size_t samples);

}  // namespace biopsy
