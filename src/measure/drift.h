// Whether outputs differ only because rounding errors add up, which no smaller model would show.
#pragma once

#include "search/checker.h"

namespace biopsy {

struct DriftFinding {
  bool drifts = false;
  std::vector<Key> suspects;  ///< Where the question has led to a node that goes wrong.
};

/// The question's case holds the reference's values, and `flow` is that of its graph. A wrong float32 fusion is known
/// after one check and any other bug after one bisection; only what looks like drift has each of its nodes measured.
DriftFinding look_for_drift(Checker& checker, const Question& open, const Dataflow& flow);

}  // namespace biopsy
