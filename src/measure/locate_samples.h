// `compare --locate` of one model, over all of its samples.
#pragma once

#include "biopsy/compare.h"
#include "find/finders.h"

namespace biopsy {

/// The question about the whole model on a sample.
using OnSample = std::function<Question(size_t)>;

/// Measures the nodes on the `worst` sample, or on another that has a wrong part, and revises the report's verdict.
/// `wholes` are the judgements of the whole model, one for each sample.
void locate_in_samples(Checker& checker, Witnesses& witnesses, Findings& findings, const OnSample& on_sample,
                       const std::vector<Judgement>& wholes, size_t worst, CompareReport& report);

}  // namespace biopsy
