// What the data shows of why a segment loses accuracy.
#pragma once

#include <string>

#include "pair/segments.h"

namespace biopsy::conversion {

struct Cause {
  /// In rising order of how surely it explains an error.
  enum class Kind : uint8_t { kNone, kOutlierChannel, kClippedRange, kMask, kFloat16Overflow };
  Kind kind = Kind::kNone;
  double factor = 0;  ///< By which the numbers are too large.
  std::string evidence;

  void keep_stronger(Cause other);
};

/// "outlier_channel"; empty for none.
std::string name_of_kind(Cause::Kind kind);

/// In the original's values that the segment takes or gives, on one sample.
Cause cause_in_activations(const Pair& pair, const Segment& segment, const Recording& recording);

Cause cause_in_weights(const Pair& pair, const Segment& segment);

/// The converter's setting for a scale per channel, where that would take most of the segment's `own` error away.
std::string better_setting(const Pair& pair, const Segment& segment, const Energies& own);

}  // namespace biopsy::conversion
