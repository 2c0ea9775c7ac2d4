// What each segment does to the outputs when it alone is converted.
//
// Its converted nodes run on the original's values, and the rest of the original runs on their result. A segment's own
// error says little of that, and the gain from restoring it alone is hidden by any other guilty segment.
#pragma once

#include <span>
#include <vector>

#include "pair/causes.h"
#include "pair/figures.h"

namespace biopsy::conversion {

struct Harm {
  Energies own;
  bool is_inexact = false;  ///< Beyond float32's rounding.
  Tallies outputs;          ///< Empty until they have been measured.
  Cause cause;
  /// A value inside the segment overflows, where the runtime may never round it. The figures then prove nothing.
  bool may_hide_overflow = false;
  std::string problem;  ///< Why a figure is missing.

  bool overflows() const { return cause.kind == Cause::Kind::kFloat16Overflow; }
  bool has_error() const { return is_inexact || overflows() || !problem.empty(); }
  /// NaN if it has not been measured.
  double output_sqnr_db() const;
};

class HarmMeter {
 public:
  enum class Scope : uint8_t { kEverySegment, kOverflows };

  HarmMeter(const Pair& pair, const OutputSelection& selection, const std::vector<Segment>& segments);

  /// Adds these samples, a few at a time. If the budget runs out, what has been measured stays. Links across
  /// formats hold only for the sample on which they were found.
  void measure(std::span<const size_t> samples, Scope scope);
  /// One for each segment.
  const std::vector<Harm>& harms() const { return harms_; }

 private:
  /// Returns the segment's error on this group alone.
  Energies measure_own(size_t segment, std::span<const Recording> recordings, const Probed& probed);
  void look_inside(size_t segment, std::span<const Recording> recordings);
  void measure_outputs(size_t segment, std::span<const Recording> recordings, const Probed& probed);
  void measure_suspects(std::vector<size_t> suspects, std::span<const Recording> recordings, const Probed& probed);
  /// One of its results as the original would hold it, but for the type.
  Tensor result_of(const Link& link, const Recording& results) const;
  void check_related() const;

  const Pair& pair_;
  const OutputSelection& selection_;
  const std::vector<Segment>& segments_;
  std::vector<Harm> harms_;
  bool is_first_group_ = true;
};

}  // namespace biopsy::conversion
