// The search over a runner's configuration, for one under which a failing case passes.
#pragma once

#include <functional>

#include "biopsy/cause.h"
#include "exec/variations.h"
#include "search/search.h"

namespace biopsy {

/// Under this a pass means more than that the failure is gone: the outputs are right, too.
Question for_cure(Question target);

/// `target` seeks just the failure of its case. With an `original` that this was cut from, each cure is tried on that
/// too.
Cause find_cause(Search& search, const Question& target, const Variations& variations,
                 const std::optional<Question>& original = std::nullopt);

/// The smallest sets of names for which `cures` holds. They share no name, and earlier names are preferred.
std::vector<Names> smallest_cures(Names names, const std::function<bool(const Names&)>& cures);

}  // namespace biopsy
