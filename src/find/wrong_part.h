// From a survey of many parts to the one that is reported.
#pragma once

#include "find/part_finders.h"
#include "find/survey.h"

namespace biopsy {

struct JudgedParts {
  /// For each part. One that is wrong in a batch, but not by itself, is right.
  std::vector<Surveyed::Result> results;
  /// The first wrong one that changes the model's outputs, else the first of all.
  std::optional<Fails> fails;
};

/// Holds each part of a region against the `oracle`. A failure counts only if `is_upheld`.
JudgedParts judge_parts(Checker& checker, const RecordedModel& model, const RecordedModel::Region& region,
                        const std::vector<Part>& parts, const Reference& oracle,
                        const std::function<bool(Fails&)>& is_upheld = nullptr);

/// The same for an oracle that is trusted throughout. Enters in `passes` what was judged, and what was not.
std::optional<Fails> first_wrong_part(Checker& checker, const RecordedModel& model, const RecordedModel::Region& region,
                                      const std::vector<Part>& parts, const Reference& oracle, Passes& passes);

}  // namespace biopsy
