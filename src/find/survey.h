// Judges many small parts of a graph, in batches.
#pragma once

#include "find/batches.h"
#include "find/deviation.h"
#include "search/checker.h"

namespace biopsy {

/// What a survey has seen of one part.
struct Surveyed {
  enum class Result : uint8_t {
    kLeftOut,  ///< The runner or the reference cannot run it beside the others.
    kRight,
    kSignedZero,  ///< Right, but for the sign of a zero.
    kWrong,
  };
  Result result = Result::kLeftOut;
  std::optional<Deviation> deviation;  ///< Unless a journal has answered.
};

/// One for each part. The question's case holds recorded values, and `flow` is that of its graph.
std::vector<Surveyed> survey(Checker& checker, const Question& of_whole, const Dataflow& flow,
                             const std::vector<Part>& parts);

}  // namespace biopsy
