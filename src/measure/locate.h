#pragma once

#include "measure/parts.h"

namespace biopsy {

struct Located {
  CompareReport::Location location;
  bool drifts = false;
  std::vector<std::string> warnings;
};

/// Measures every node of every region. If none is wrong by itself although `model_is_wrong`, searches prefixes.
Located locate(const Graph& graph, const Recording& inputs, const Comparison& comparison, bool model_is_wrong);

/// For a model whose outputs differ: a statement of why, if that is drift, which no smaller model would show.
/// `recorded` holds the reference's values. A wrong float32 fusion is known after one run and any other bug after one
/// bisection; only what looks like drift has each of its nodes measured.
std::optional<std::string> accumulated_drift(const Dataflow& flow, const Recording& recorded,
                                             const Comparison& comparison);

}  // namespace biopsy
