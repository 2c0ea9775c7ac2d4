#pragma once

#include "biopsy/compare.h"
#include "find/looks.h"

namespace biopsy {

struct LocateSettings {
  /// What is known of the whole model.
  enum class Whole : uint8_t { kAgrees, kDiffers, kRunnerFails, kBothFail };
  Whole whole = Whole::kAgrees;
  bool looks_further = true;  ///< Where no node is wrong against the reference, all other `Looks` follow.
  bool is_reference_chosen = false;
  std::optional<PassedRun> passed;  ///< Where the whole agrees.
};

struct Located {
  CompareReport::Location location;
  bool drifts = false;
  bool out_of_budget = false;  ///< The location holds what had been measured by then.
  std::vector<std::string> warnings;
};

/// Measures every node of every region. If none is wrong by itself although the model is, searches prefixes.
Located locate(Checker& checker, const Case& whole, const Criterion& open, const LocateSettings& settings);

}  // namespace biopsy
