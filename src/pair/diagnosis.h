// The steps that `compare --locate` and `mend` share: matching two models, and ranking their segments by harm.
#pragma once

#include "pair/harm.h"

namespace biopsy::conversion {

struct Diagnosis {
  /// Matches the models. Throws an `Error` if they are unrelated, or nothing in their outputs counts.
  Diagnosis(const Pair& pair, const OutputSelection& selection);
  Diagnosis(const Diagnosis&) = delete;
  Diagnosis& operator=(const Diagnosis&) = delete;

  /// The positions of the segments with an error, the most harmful first.
  std::vector<size_t> worst() const;
  /// The first that is wrong by itself, unless a later one does far more harm.
  std::optional<size_t> first_wrong() const;
  SegmentReport describe(size_t segment) const;
  MatchCounts counts() const;
  SegmentRanking ranking() const;

  const Pair& pair;
  const Links links;
  const std::vector<Segment> segments;
  HarmMeter meter;
};

}  // namespace biopsy::conversion
