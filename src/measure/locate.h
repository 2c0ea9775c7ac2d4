#pragma once

#include "biopsy/compare.h"
#include "find/part_finders.h"

namespace biopsy {

struct Located {
  /// What is known of the whole model.
  enum class Whole : uint8_t { kAgrees, kDiffers, kRunnerFails, kBothFail };

  CompareReport::Location location;
  bool drifts = false;
  bool out_of_budget = false;  ///< The location holds what had been measured by then.
  std::vector<std::string> warnings;
  std::optional<Question> piece;  ///< Of the first node, if that differs from the reference by itself.
};

/// Measures every node of every region. If none is wrong by itself although the model is, searches prefixes. If that
/// names none either, asks `find_further` for a part that fails.
Located locate(Checker& checker, const RecordedModel& model, const Question& open, Located::Whole whole,
               const std::function<std::optional<Fails>()>& find_further = {});

}  // namespace biopsy
